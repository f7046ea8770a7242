/* Each thread's TLS sessions, with which a new connection to the same peer skips its certificates.
 * A chain of resumed sessions ends ten minutes after the certificates were last checked. */
#pragma once

#include <openssl/ssl.h>

void resumption_enable(SSL_CTX *context);

/* Before the handshake. Connections with the same `peer` trust the same roots for the same name. */
void resumption_begin(SSL *tls, const char *peer);

/* Before SSL_free(). */
void resumption_end(SSL *tls);

void resumption_forget_all(void);
