/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_BASE_RXE_PIN_H
#define SKIFF_BASE_RXE_PIN_H

#ifdef CONFIG_MODULE_UNLOAD
int skiff_rxe_pin(void);
void skiff_rxe_unpin(void);
void skiff_rxe_exempt(void);
int skiff_rxe_pin_init(void);
void skiff_rxe_pin_exit(void);
#else
static inline int skiff_rxe_pin(void) { return 0; }
static inline void skiff_rxe_unpin(void) {}
static inline void skiff_rxe_exempt(void) {}
static inline int skiff_rxe_pin_init(void) { return 0; }
static inline void skiff_rxe_pin_exit(void) {}
#endif

#endif /* SKIFF_BASE_RXE_PIN_H */
