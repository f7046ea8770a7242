#include "governor/access/links.h"

#include "common/base/memory.h"
#include "governor/access/record.h"

struct record link_to_record(const char *address, const struct token *token)
{
    return (struct record){
        LINK_KIND, address,
        json_pack("{s:i,s:s}", "version", RECORD_VERSION, "token", token->id.text)};
}

void links_apply(struct hashmap *links, const struct record *record)
{
    const char *id;

    free(hashmap_remove(links, slice_of(record->key)));
    if (record_unpack(record, "{s:s}", "token", &id))
        hashmap_put(links, slice_of(record->key), xstrdup(id));
}
