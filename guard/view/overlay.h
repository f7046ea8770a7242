/* The file operations of the view. What a run sees at a place is the host's file, a text that
 * stands in for it, or the run's own version. Failures are negative errnos. */
#pragma once

#include "guard/cover/place.h"

/* `is_text` may be NULL. A text can change while the rest of `status` stays the same. */
int overlay_stat(const struct place *place, struct stat *status, bool *is_text);

int overlay_open(const struct place *place, int flags, mode_t mode);

/* NULL if it is no link. */
char *overlay_read_link(const struct place *place);

/* An O_PATH descriptor of the file whose mode or times may be changed. */
int overlay_open_to_change(const struct place *place);

/* After a write: gives the host what it may have of it. */
int overlay_publish(const struct place *place);

/* Once nothing has it open: drops the run's version if it is no longer needed. */
void overlay_tidy(const struct place *place);

int overlay_make_folder(const struct place *place, mode_t mode);
int overlay_make_link(const struct place *place, const char *target);
int overlay_remove(const struct place *place);
int overlay_rename(const struct place *from, const struct place *to, unsigned flags);

/* `visit` may be NULL. Gives the number of entries. */
typedef void entry_visitor(const char *name, const struct stat *status, void *context);
int overlay_list(const struct place *place, entry_visitor *visit, void *context);

/* Reports what the run has changed and the host has not got. */
void overlay_report(void);
