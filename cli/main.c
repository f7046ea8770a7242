/* tower [--dir DIR] COMMAND */
#include <fcntl.h>
#include <signal.h>

#include "cli/base/advice.h"
#include "cli/base/dispatch.h"
#include "common/base/log.h"

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Else a key file or a socket could be opened as, and then written as, standard output. */
static void fill_standard_fds(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            abort();
}

/* Steps over a leading --dir. */
static const char *take_dir(char ***words)
{
    const char *first = **words;

    if (first && slice_starts_with(slice_of(first), SLICE("--dir="))) {
        *words += 1;
        return first + strlen("--dir=");
    }
    if (first && strcmp(first, "--dir") == 0) {
        const char *dir = (*words)[1];

        *words += dir ? 2 : 1;
        return dir ? dir : "";
    }
    return NULL;
}

static int invoke(struct invocation *call, const char *dir, int argc, char **argv)
{
    int r = command_parse(call, argc, argv);

    if (r < 0)
        return r;
    if (flag_given(call, "help")) {
        help_command(call->command);
        return 0;
    }
    if (dir && flag_given(call, "dir"))
        return usage_error(call, "--dir is given twice.");
    dir = dir ? dir : flag_value(call, "dir");
    if (dir && !*dir) /* An unset shell variable must not mean the system's instance. */
        return usage_error(call, "--dir is empty. Name a folder, or leave the flag out.");
    if (!call->command->unprivileged && geteuid() != 0)
        return error_set(&call->error, EPERM, "`tower %s` needs root. Run it with sudo.",
                         call->command->name);

    layout_init(&call->layout, dir);
    return call->command->run(call);
}

static int dispatch(struct invocation *call, int argc, char **argv)
{
    char **words = argv + 1;
    const char *dir = take_dir(&words);
    int used;

    if (!words[0] || is_help(words[0])) {
        help_list(words[0] ? stdout : stderr, NULL);
        return words[0] ? 0 : EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("tower " TOWER_VERSION);
        return 0;
    }

    call->command = command_find(words, &used);
    if (call->command) {
        words += used - 1;
        return invoke(call, dir, argc - (int)(words - argv), words);
    }
    if ((!words[1] || is_help(words[1])) && help_list(words[1] ? stdout : stderr, words[0]))
        return words[1] ? 0 : EXIT_USAGE;
    return help_unknown(call, words);
}

static int report(const struct invocation *call, int status)
{
    log_error("%s", *call->error.message ? call->error.message : strerror(-status));
    if (strcmp(call->error.code, "usage") != 0)
        return EXIT_FAILURE;
    fprintf(stderr, "See `tower %s%s--help`.\n", call->command ? call->command->name : "",
            call->command ? " " : "");
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static struct invocation call;

    fill_standard_fds();
    advice_note_reader();
    signal(SIGCHLD, SIG_DFL); /* If the caller ignores it, no child could be waited for. */

    int status = dispatch(&call, argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        status = error_set(&call.error, errno, "cannot write the output: %m");
    return status < 0 ? report(&call, status) : status;
}
