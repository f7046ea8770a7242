/* The client side of TLS on a stream. The peer's certificate and name are always checked. */
#pragma once

#include "gateway/io/stream.h"

/* Trust roots from PEM text; free them with X509_STORE_free(). */
int tls_roots_parse(struct slice pem, X509_STORE **roots, struct error *error);

/* With `roots` NULL, the system's are used. `peer` is as for resumption_begin(). */
int tls_start(struct stream *stream, const struct host *host, X509_STORE *roots, const char *peer,
              struct error *error);

/* Gives 0 when done, -EAGAIN, or a failure with its cause. */
int tls_handshake(struct stream *stream, struct error *error);

/* For stream.c. */
bool tls_has_input(const struct stream *stream);
ssize_t tls_read(struct stream *stream, char *room, size_t len);
ssize_t tls_write(struct stream *stream, struct slice bytes);
void tls_notify_close(struct stream *stream);
void tls_release(struct stream *stream);
