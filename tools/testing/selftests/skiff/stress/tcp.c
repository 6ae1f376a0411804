// SPDX-License-Identifier: GPL-2.0
#include "script.h"
#include "tcp.h"

void tcp_connect(int *sender, int *receiver)
{
	struct sockaddr_storage address = end_address(end_b);
	socklen_t len = sizeof(address);
	int listener;

	end_enter(end_b);
	listener = socket(address.ss_family, SOCK_STREAM, 0);
	check_ok(bind(listener, (void *)&address, len));
	check_ok(getsockname(listener, (void *)&address, &len));
	check_ok(listen(listener, 1));
	end_enter(end_a);
	*sender = socket(address.ss_family, SOCK_STREAM, 0);
	check_ok(connect(*sender, (void *)&address, len));
	*receiver = accept(listener, NULL, NULL);
	check(*receiver >= 0);
}

size_t tcp_step(int sender, int receiver)
{
	static char data[64 * KiB];
	ssize_t len;

	check(send(sender, data, sizeof(data), MSG_DONTWAIT) > 0 || errno == EAGAIN);
	len = recv(receiver, data, sizeof(data), MSG_DONTWAIT);
	check(len > 0 || errno == EAGAIN);
	return len > 0 ? len : 0;
}
