#include "vaultd/ticket_desk.h"

#include "common/files/file.h"

#define MAX_REMEMBERED 65536

void ticket_desk_release(struct ticket_desk *desk)
{
    buffer_release(&desk->remote_keys);
    hashmap_clear(&desk->good, NULL);
}

void ticket_desk_configure(struct ticket_desk *desk, const struct vault_config *config)
{
    ticket_desk_release(desk);
    for (size_t i = 0; i < config->governor_keys.count; i++)
        hex_decode(&desk->remote_keys, slice_of(config->governor_keys.items[i]));
}

/* Read each time, since the governor may start later, or with new state. */
static void append_local_key(struct buffer *keys, const struct layout *layout)
{
    AUTO(free) char *path = ticket_public_key_path(layout);
    AUTO(buffer_release) struct buffer text = {0};

    if (file_read(path, 4 * TICKET_KEY_LEN, &text) == 0)
        hex_decode(keys, slice_head(buffer_slice(&text), 2 * TICKET_KEY_LEN));
}

static int verify(const struct ticket_desk *desk, const struct layout *layout, struct slice ticket,
                  const struct ticket_subject *subject, uint64_t now)
{
    AUTO(buffer_release) struct buffer keys = {0};
    int r = -EKEYREJECTED;

    buffer_append(&keys, buffer_slice(&desk->remote_keys));
    append_local_key(&keys, layout);
    for (struct slice rest = buffer_slice(&keys); r == -EKEYREJECTED && rest.len;
         rest = slice_skip(rest, TICKET_KEY_LEN))
        r = ticket_check(ticket, slice_head(rest, TICKET_KEY_LEN), subject, now);
    return r;
}

int ticket_desk_check(struct ticket_desk *desk, const struct layout *layout, struct slice ticket,
                      const struct ticket_subject *subject, uint64_t now, struct error *error)
{
    AUTO(buffer_release) struct buffer name = {0};

    if (desk->period != now / TICKET_PERIOD || desk->good.count >= MAX_REMEMBERED)
        hashmap_clear(&desk->good, NULL);
    desk->period = now / TICKET_PERIOD;
    ticket_subject_encode(&name, subject);
    buffer_append(&name, ticket);
    if (hashmap_get(&desk->good, buffer_slice(&name)))
        return 0;

    int r = verify(desk, layout, ticket, subject, now);

    if (r == -ETIME)
        return error_set_code(
            error, ETIME, "bad_ticket",
            "the governor's ticket for this call is out of date. Try again; if it "
            "stays so, set the clocks of this host and of the governor's.");
    if (r < 0)
        return error_set_code(error, EKEYREJECTED, "bad_ticket",
                              "no governor that vaultd knows has allowed this call. For a governor "
                              "on another host, put its `ticket.pub` under `vault.governor_keys`.");
    hashmap_put(&desk->good, buffer_slice(&name), desk);
    return 0;
}
