#include "guard/base/notes.h"

#include <stdio.h>
#include <sys/socket.h>

#include "common/base/hashmap.h"
#include "common/wire/guard_link.h"

static struct hashmap told[NOTE_FAILED + 1];

static void tell(enum guard_note_kind kind, const char *topic, const char *path, const char *what,
                 const char *kept)
{
    struct guard_note note = {.kind = kind};

    if (hashmap_put(&told[kind], slice_of(topic), told))
        return;
    snprintf(note.what, sizeof(note.what), "%.*s", (int)sizeof(note.what) - 1, what);
    snprintf(note.path, sizeof(note.path), "%s", path);
    snprintf(note.kept, sizeof(note.kept), "%s", kept ?: "");
    send(GUARD_FD_NOTES, &note, sizeof(note), MSG_NOSIGNAL);
}

void note_disarmed(const char *path, const char *what, const char *kept)
{
    tell(NOTE_DISARMED, path, path, what, kept);
}

void note_gated(const char *path, const char *what)
{
    tell(NOTE_DISARMED, what, path, what, NULL);
}

void note_hidden(const char *path, const char *what)
{
    tell(NOTE_HIDDEN, path, path, what, NULL);
}

void note_failure(const struct error *error)
{
    tell(NOTE_FAILED, "", "", error->message, NULL);
}

void note_done(void)
{
    tell(NOTE_DONE, "", "", "", NULL);
}

bool notes_tell_of_failure(void)
{
    return told[NOTE_FAILED].count > 0;
}
