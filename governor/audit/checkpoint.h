/* Where the chain starts and ends, kept in a file outside the database. Rows alone could not show
 * that some were cut off either end. The file is a line of JSON, and a line with its MAC. */
#pragma once

#include "common/base/text.h"
#include "governor/audit/chain.h"
#include "governor/store/db.h"

struct checkpoint {
    struct chain_link anchor; /* The last row that retention removed for its age. */
    struct chain_link head;
    struct chain_link restart; /* The head as it was found after the file was lost; else zeroed. */
    struct buffer open;        /* Rows whose outcomes were stored after the head. */
    struct buffer running;     /* From running_pack(). */
};

/* Each kind of store has a chain of its own, and so a file of its own. */
char *checkpoint_path_in(const char *folder, const struct db_target *target);

/* All but `running`. */
void checkpoint_copy(struct checkpoint *to, const struct checkpoint *from);

static inline void auto_checkpoint_release(struct checkpoint *checkpoint)
{
    buffer_release(&checkpoint->open);
    buffer_release(&checkpoint->running);
}

int checkpoint_save(const struct checkpoint *checkpoint, const char *path, struct signer *signer,
                    struct error *error);

/* -ENOENT if the file is missing, damaged, or not made with this key. */
int checkpoint_load(struct checkpoint *checkpoint, const char *path, struct signer *signer,
                    struct error *error);

/* "SEQ:MAC" */
json_t *link_to_json(struct chain_link link);
int link_parse(const char *text, struct chain_link *link);
