/* libpq, loaded only when PostgreSQL is configured: it brings Kerberos, LDAP and GnuTLS along,
 * which would cost every other governor their memory. `pq.finish()` is PQfinish(). */
#pragma once

#include <libpq-fe.h>

#include "common/base/error.h"

/* clang-format off */
#define LIBPQ_FUNCTIONS(X) \
    X(clear) X(connectdbParams) X(consumeInput) X(enterPipelineMode) \
    X(errorMessage) X(finish) X(flush) X(ftype) X(getResult) X(getisnull) X(getlength) \
    X(getvalue) X(isBusy) X(nfields) X(ntuples) X(pipelineSync) X(resultErrorField) \
    X(resultStatus) X(sendPrepare) X(sendQueryPrepared) X(setNoticeProcessor) \
    X(setnonblocking) X(socket) X(status)
/* clang-format on */

struct libpq {
#define DECLARE(name) __typeof__(PQ##name) *name;
    LIBPQ_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct libpq pq;

int libpq_load(struct error *error);
