/* Records and rows that are stored together. batch.c writes them. */

#include "common/base/memory.h"
#include "governor/audit/row.h"
#include "governor/audit/state.h"
#include "governor/store/records.h"

void audit_change_begin(struct audit *audit, const struct audit_change *given)
{
    struct pending_change *change = audit->change = NEW(struct pending_change);
    struct batch *batch = audit->filling;

    change->audit = audit;
    change->slot = given->id ? xstrdup(given->slot) : NULL;
    change->id = given->id ? xstrdup(given->id) : NULL;
    for (size_t i = 0; i < given->record_count; i++)
        records_pack(&change->records, &given->records[i]);
    *ARRAY_PUSH(batch->changes, batch->change_count) = change;
    batch->flush |= given->flush;
}

static void conclude(struct pending_change *change, const struct error *error)
{
    change->done(change->context, change->status, error);
    buffer_release(&change->records);
    free(change->slot);
    free(change->id);
    free(change);
}

/* It is stored whether or not this has failed. The next exchange then brings the records. */
static void on_read_back(void *context, int status, const struct error *error)
{
    (void)status;
    conclude(context, error);
}

static void on_written(void *context, int status, uint64_t seq)
{
    struct pending_change *change = context;
    struct audit *audit = change->audit;

    (void)seq;
    if (status < 0)
        change->status = status;
    if (status == 0 && buffer_len(&change->records))
        store_write(audit->store, NULL, 0, on_read_back, change);
    else
        conclude(change, &audit->problem);
}

void audit_change_end(struct audit *audit, store_done_fn done, void *context)
{
    audit->change->done = done;
    audit->change->context = context;
    queue_row(audit, NULL, (struct batch_entry){.stored = on_written, .context = audit->change});
    audit->change = NULL;
    alarm_set(&audit->next_commit, 0);
}

void audit_admin(struct audit *audit, uint64_t time, const struct admin_action *action)
{
    AUTO(json_decref) json_t *event = admin_action_to_event(action, time);

    audit_event(audit, event);
}
