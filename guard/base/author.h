/* Who made something that the guard finds in a shared folder. */
#pragma once

enum author {
    BY_USER,   /* It was there at the start, or a process outside the run wrote it. */
    BY_ANYONE, /* It lies in a folder that came from outside, and was there before the watch. */
    BY_RUN,    /* An event says that the run wrote this very path. */
    BY_RUN_UNLESS_COVERED, /* It lies in what the run made or moved, or the view wrote it. */
};
