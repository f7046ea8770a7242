#include "governor/state/tickets.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/file.h"
#include "common/keys/keyfile.h"

static int show_public_key(const struct tickets *tickets, const struct layout *layout,
                           struct error *error)
{
    AUTO(free) char *path = ticket_public_key_path(layout);
    AUTO(buffer_release) struct buffer key = {0}, text = {0};

    ticket_public_key(&key, tickets->key);
    hex_encode(&text, buffer_slice(&key));
    buffer_append(&text, SLICE("\n"));

    int status = file_update(path, buffer_slice(&text), 0644);

    return status < 0 ? error_set(error, -status, "cannot write %s: %m", path) : 0;
}

int tickets_start(struct tickets *tickets, const struct layout *layout, struct error *error)
{
    AUTO(free) char *path = xasprintf("%s/ticket.key", layout->state_of[SERVICE_GOVERNOR]);

    return keyfile_read_or_make_hex(path, &tickets->key, error)
               ?: show_public_key(tickets, layout, error);
}

struct slice tickets_issue(struct tickets *tickets, const struct ticket_subject *subject,
                           uint64_t now)
{
    if (tickets->period != now / TICKET_PERIOD)
        hashmap_clear(&tickets->by_subject, free);
    tickets->period = now / TICKET_PERIOD;
    buffer_clear(&tickets->subject);
    ticket_subject_encode(&tickets->subject, subject);

    char *ticket = hashmap_get(&tickets->by_subject, buffer_slice(&tickets->subject));

    if (!ticket) {
        AUTO(buffer_release) struct buffer text = {0};

        ticket_sign(&text, tickets->key, subject, now);
        hashmap_put(&tickets->by_subject, buffer_slice(&tickets->subject),
                    ticket = xstrdup(buffer_string(&text)));
    }
    return slice_of(ticket);
}

void tickets_release(struct tickets *tickets)
{
    secret_free(tickets->key);
    hashmap_clear(&tickets->by_subject, free);
    buffer_release(&tickets->subject);
}
