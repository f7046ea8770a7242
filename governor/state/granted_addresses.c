#include "governor/state/granted_addresses.h"

#include "common/files/file.h"

static void add_grant(json_t *by_operator, const struct host_grant *grant)
{
    if (!json_object_get(by_operator, grant->operator_name))
        json_object_set_new(by_operator, grant->operator_name, json_array());
    json_array_append_new(
        json_object_get(by_operator, grant->operator_name),
        json_pack("{s:s,s:i}", "host", grant->host.text, "port", grant->port.first));
}

void granted_addresses_publish(struct governor *governor)
{
    struct grants *grants = &governor->grants;
    uint64_t now = clock_realtime(), until = UINT64_MAX;
    struct hashmap_walk walk = {0};

    if (now < grants->published_until || !store_is_loaded(governor->store))
        return;

    AUTO(json_decref) json_t *by_operator = json_object();
    AUTO(buffer_release) struct buffer text = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&grants->by_id, &walk));) {
        const struct host_grant *grant = entry->value;

        if (!grant_holds(grant, now) || !connect_rule_is_dialled_by_address(&grant->rule))
            continue;
        add_grant(by_operator, grant);
        if (grant->expires && grant->expires < until)
            until = grant->expires;
    }
    json_append(&text, by_operator);
    grants->published_until =
        file_update(governor->layout.granted_addresses, buffer_slice(&text), 0600) < 0
            ? now + SECOND
            : until;
}
