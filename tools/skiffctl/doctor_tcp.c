// SPDX-License-Identifier: GPL-2.0
/* What a skiff_tcp link needs: its port at the peer and, for TLS, tlshd and certificates. */
#include <errno.h>
#include <glob.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "doctor.h"
#include "tlshd.h"

#define MAX_CHAIN	10

/* The kernel learns no more than this of why a connection failed. */
static const struct {
	const char *counter, *cause, *fix;
} failures[] = {
	{ "tcp_bad_greetings", "met TLS, NAT, another version or another program at the far end",
	  "give both ends the same tls setting, and no NAT between them" },
	{ "tcp_unproven", "came from an address whose link did not own up to them when called back",
	  "skiffctl doctor PEER  # TCP port 4791 has to be open both ways" },
	{ "tls_no_daemon", "found no tlshd", "systemctl enable --now tlshd" },
	{ "tls_no_certificate", "came from a client that showed no certificate",
	  "set x509.certificate in [authenticate.client] there" },
	{ "tls_handshake_errors", "failed their TLS handshake",
	  "skiffctl doctor PEER  # at both ends; tlshd's log has more" },
	{ "tls_bad_records", "ended because a byte was changed on the way",
	  "look for a faulty NIC or switch, or for someone on the path" },
};

static bool uses_tls(const struct device *device)
{
	return *device_file(device, "tls").text == '1';
}

static void check_failures(const struct device *device)
{
	bool any = false;

	for (size_t i = 0; i < COUNT_OF(failures); i++) {
		unsigned long long count = figure(&device->counters, failures[i].counter);

		if (count)
			found_warning("connections",
				      words("%s: since it was added, %llu %s", device->name, count,
					    failures[i].cause), words("%s", failures[i].fix));
		any |= count;
	}
	if (!any)
		found_ok("connections", words("%s has had to refuse none", device->name));
}

/* A process whose namespace we may not see counts as being in ours. */
static bool tlshd_is_running(void)
{
	struct stat ours = {}, theirs;
	bool found = false;
	glob_t names = {};

	stat("/proc/self/ns/net", &ours);
	glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &names);
	for (size_t i = 0; i < names.gl_pathc && !found; i++)
		if (!strcmp(first_line("%s", names.gl_pathv[i]).text, "tlshd"))
			found = stat(words("%s/ns/net", dirname(names.gl_pathv[i])).text, &theirs) ?
				errno == EACCES : theirs.st_ino == ours.st_ino;
	globfree(&names);
	return found;
}

/* What is wrong with a certificate that GnuTLS gave this status; NULL if nothing is. */
static const char *flaw_of(unsigned int status)
{
	if (status & (GNUTLS_CERT_SIGNER_NOT_FOUND | GNUTLS_CERT_SIGNATURE_FAILURE))
		return "is from a CA that this host's x509.truststore lacks";
	if (status & GNUTLS_CERT_EXPIRED)
		return "has expired";
	if (status & GNUTLS_CERT_NOT_ACTIVATED)
		return "is not valid yet, by this host's clock";
	if (status & GNUTLS_CERT_UNEXPECTED_OWNER)
		return "is another host's: it lacks the address as a subjectAltName";
	return status ? "is invalid" : NULL;
}

/* What the driver has tlshd look for in a certificate: see Documentation/tcp.rst. */
static struct words certified_name(const struct in6_addr *address)
{
	struct words name = words("ip6.arpa");

	if (IN6_IS_ADDR_V4MAPPED(address))
		return address_words(address);
	for (size_t i = 0; i < sizeof(address->s6_addr); i++)
		name = words("%x.%x.%s", address->s6_addr[i] & 0xf, address->s6_addr[i] >> 4,
			     name.text);
	return name;
}

/* Peers that connect to an address check that the certificate has it. */
static void check_names(const struct device *device, gnutls_x509_crt_t certificate)
{
	const struct gid *lacking = NULL;
	bool any = false;

	for (const struct gid *gid = device->gids; gid < device->gids + device->gid_count; gid++) {
		if (gnutls_x509_crt_check_hostname(certificate, certified_name(&gid->address).text))
			any = true;
		else if (!IN6_IS_ADDR_LINKLOCAL(&gid->address))
			lacking = lacking ?: gid;
	}
	if (!lacking)
		return;

	(any ? found_warning : found_problem)("certificate",
		words("the server's is %s: it lacks %s of %s",
		      any ? "not for every address" : "another host's",
		      address_words(&lacking->address).text, device->name),
		words("get one with subjectAltName=%s:%s",
		      IN6_IS_ADDR_V4MAPPED(&lacking->address) ? "IP" : "DNS",
		      certified_name(&lacking->address).text));
}

/* Peers are taken to trust the CAs that we do. */
static void check_certificate(const struct device *device, enum tlshd_role role,
			      const struct tlshd_files *files)
{
	struct words whose = words("the one in %s of %s", tlshd_sections[role],
				   tlshd_config_path());
	unsigned int count = MAX_CHAIN, status = GNUTLS_CERT_INVALID;
	gnutls_x509_crt_t chain[MAX_CHAIN];
	gnutls_x509_trust_list_t trusted;
	gnutls_datum_t pem = {};

	if (gnutls_load_file(files->certificate, &pem) ||
	    gnutls_x509_crt_list_import(chain, &count, &pem, GNUTLS_X509_FMT_PEM, 0) < 1 ||
	    (access(files->private_key, F_OK) && errno != EACCES)) {
		found_problem("certificate",
			      words("there is no certificate, or no key, in %s of %s",
				    tlshd_sections[role], tlshd_config_path()),
			      words("set x509.certificate and x509.private_key; restart tlshd"));
		gnutls_free(pem.data);
		return;
	}

	if (!gnutls_x509_trust_list_init(&trusted, 0)) {
		gnutls_x509_trust_list_add_trust_file(trusted, files->truststore, NULL,
						      GNUTLS_X509_FMT_PEM, 0, 0);
		gnutls_x509_trust_list_verify_crt(trusted, chain, count, 0, &status, NULL);
		gnutls_x509_trust_list_deinit(trusted, true);
	}
	if (status)
		found_problem("certificate", words("%s %s", whose.text, flaw_of(status)),
			      words("get a new one from the CA that all your hosts trust"));
	else
		found_ok("certificate", words("%s is valid", whose.text));
	if (role == TLSHD_SERVER)
		check_names(device, *chain);
	while (count--)
		gnutls_x509_crt_deinit(chain[count]);
	gnutls_free(pem.data);
}

void check_tcp(const struct device *device)
{
	struct tlshd_files files[TLSHD_ROLES];
	const char *no_authority;

	check_failures(device);
	if (!uses_tls(device))
		return;

	if (tlshd_is_running())
		found_ok("tlshd", words("it runs in this network namespace"));
	else
		found_problem("tlshd", words("%s uses TLS, and tlshd is not running", device->name),
			      words("apt install ktls-utils && systemctl enable --now tlshd"));
	no_authority = tlshd_lacks_authority();
	if (no_authority)
		return found_problem("certificate", words("%s", no_authority),
				     words("set it to your own CA's certificate; restart tlshd"));

	tlshd_config_read(files);
	for (enum tlshd_role role = 0; role < TLSHD_ROLES; role++)
		check_certificate(device, role, &files[role]);
}

/* Shake hands as tlshd would, and judge the peer's certificate only afterwards. */
static bool check_peer_certificate(const struct peer *peer, int fd)
{
	struct in6_addr address = ip_of(&peer->address);
	gnutls_certificate_credentials_t credentials;
	struct tlshd_files files[TLSHD_ROLES];
	unsigned int status = 0;
	gnutls_session_t session;
	int error;

	tlshd_config_read(files);
	if (gnutls_certificate_allocate_credentials(&credentials) ||
	    gnutls_init(&session, GNUTLS_CLIENT | GNUTLS_NO_SIGNAL))
		return true;
	gnutls_certificate_set_x509_trust_file(credentials, files[TLSHD_CLIENT].truststore,
					       GNUTLS_X509_FMT_PEM);
	/* Only root can read the key. Without it we are refused, but still see the peer's. */
	gnutls_certificate_set_x509_key_file(credentials, files[TLSHD_CLIENT].certificate,
					     files[TLSHD_CLIENT].private_key, GNUTLS_X509_FMT_PEM);
	gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
	gnutls_set_default_priority(session);
	gnutls_transport_set_int(session, fd);
	gnutls_handshake_set_timeout(session, 1000 * peer->patience);

	error = gnutls_handshake(session) ?:
		gnutls_certificate_verify_peers3(session, certified_name(&address).text, &status);
	if (error)
		found_problem("peer-certificate",
			      words("%s does not speak TLS: %s", peer->name,
				    gnutls_strerror(error)),
			      words("run \"skiffctl doctor\" there: it needs tls on, and tlshd"));
	else if (status)
		found_problem("peer-certificate",
			      words("that of %s %s", peer->name, flaw_of(status)),
			      words("give it a new one from the CA that all your hosts trust"));
	else
		found_ok("peer-certificate", words("that of %s is valid", peer->name));
	gnutls_deinit(session);
	gnutls_certificate_free_credentials(credentials);
	return !error && !status;
}

static bool check_port(const struct device *device, const struct peer *peer)
{
	int fd = probe_tcp(peer, ROCE_PORT);
	bool good = fd >= 0;

	if (good) {
		good = !uses_tls(device) || check_peer_certificate(peer, fd);
		close(fd);
	} else if (errno == ECONNREFUSED) {
		found_problem("peer", words("%s refuses TCP port %d", peer->name, ROCE_PORT),
			      words("add a skiff_tcp link there, or let the port through"));
	} else {
		found_problem("firewall", words("cannot reach TCP port %d of %s: %m", ROCE_PORT,
						peer->name),
			      words("let it through both ways; in nftables: tcp dport %d accept",
				    ROCE_PORT));
	}
	return good;
}

void check_tcp_peer(const struct device *device, const struct peer *peer)
{
	int error;

	if (!check_port(device, peer))
		return;

	error = probe_rdma(peer);
	if (!error)
		found_ok("firewall", words("%s answers over TCP", peer->name));
	else if (error == ENODEV)
		found_warning("firewall", words("not checked, as rdma_cm cannot be used here"),
			      words("modprobe rdma_ucm  # for /dev/infiniband/rdma_cm"));
	else
		found_problem("peer", words("%s takes our connection, but does not let it in",
					    peer->name),
			      words("run \"skiffctl doctor\" there with this host's address"));
}
