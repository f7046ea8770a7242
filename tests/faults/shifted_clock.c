/* Preloaded, it adds to the wall clock the seconds in the file $CLOCK_SHIFT_FILE, an int64_t that a
 * test may change at any time. The machine's own clock is left alone. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *shift;
static int (*read_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void start(void)
{
    int fd = open(getenv("CLOCK_SHIFT_FILE") ?: "", O_RDONLY | O_CLOEXEC);

    shift = mmap(NULL, sizeof(*shift), PROT_READ, MAP_SHARED, fd, 0);
    if (shift == MAP_FAILED)
        abort();
    close(fd);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now)
{
    read_clock = read_clock ?: dlsym(RTLD_NEXT, "clock_gettime");

    int status = read_clock(clock, now);

    if (shift && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += *shift;
    return status;
}
