#include "common/keys/keyfile.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/files/file.h"

#define HEX_KEY_SIZE 32

/* Only the initial user namespace maps all 2^32 - 1 ids. */
static bool ids_are_mapped(void)
{
    AUTO(buffer_release) struct buffer map = {0};

    return file_read("/proc/self/uid_map", 64 * 1024, &map) == 0 &&
           !strstr(buffer_string(&map), "4294967295");
}

static int explain_denial(const char *path, struct error *error)
{
    struct stat status;
    const char *mapping = ids_are_mapped() ? " A uid mapping (user namespace) is in force, so the "
                                             "owner must be the host uid that it maps to."
                                           : "";

    if (stat(path, &status) < 0)
        return error_set(error, EACCES,
                         "the key file %s is in a folder that uid %u may not enter. Move it, or "
                         "mount it alone.%s",
                         path, geteuid(), mapping);
    return error_set(error, EACCES,
                     "the key file %s (owner uid %u, mode %04o) cannot be read by this process "
                     "(uid %u). Give it to that user, with mode 0600.%s",
                     path, status.st_uid, status.st_mode & 07777, geteuid(), mapping);
}

/* systemd lets a service read its credentials by an ACL, whose mask shows as the group's bits. */
static mode_t forbidden_bits(const char *path)
{
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    struct cursor cursor = cursor_of(slice_of(path));

    if (credentials && *credentials && cursor_accept(&cursor, slice_of(credentials)) &&
        cursor_accept(&cursor, SLICE("/")))
        return 0037;
    return 0077;
}

static int check_file(int fd, const char *path, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_set(error, errno, "cannot read the key file %s: %m", path);
    if (S_ISDIR(status.st_mode))
        return error_set(error, EISDIR,
                         "%s is a folder, not a key file (Docker makes one when the file to be "
                         "mounted is missing)",
                         path);
    if (status.st_mode & forbidden_bits(path))
        return error_set(error, EPERM,
                         "the key file %s is open to others (mode %04o); run `chmod 600 %s`", path,
                         status.st_mode & 07777, path);
    return 0;
}

static int read_whole(int fd, struct secret *into)
{
    size_t len = 0;

    while (len < into->len) {
        ssize_t got = read(fd, into->bytes + len, into->len - len);

        if (got < 0 && errno != EINTR)
            return -errno;
        if (got == 0) {
            into->len = len;
            return 0;
        }
        len += got > 0 ? got : 0;
    }
    return -EFBIG;
}

static struct slice without_editor_marks(struct slice text)
{
    if (slice_starts_with(text, SLICE("\xef\xbb\xbf")))
        text = slice_skip(text, 3);
    if (slice_ends_with(text, SLICE("\n")))
        text.len--;
    if (slice_ends_with(text, SLICE("\r")))
        text.len--;
    return text;
}

int keyfile_read_fd(int fd, const char *name, struct secret **key, struct error *error)
{
    AUTO(secret_free) struct secret *whole = secret_new(KEYFILE_MAX + 8 /* A mark, a line end. */);
    int r = read_whole(fd, whole);
    struct slice text = without_editor_marks(secret_slice(whole));

    if (r < 0 && r != -EFBIG)
        return error_set(error, -r, "cannot read %s: %m", name);
    if (text.len > KEYFILE_MAX)
        return error_set(error, EFBIG, "%s holds more than %zu KiB, too much for a key", name,
                         KEYFILE_MAX / 1024);
    if (text.len == 0)
        return error_set(error, ENODATA, "%s is empty; it should hold the key", name);
    if (slice_starts_with(text, SLICE("\xff\xfe")) || slice_starts_with(text, SLICE("\xfe\xff")))
        return error_set(error, EILSEQ, "%s is UTF-16 text; save it as UTF-8", name);

    *key = secret_copy(text);
    return 0;
}

int keyfile_read(const char *path, struct secret **key, struct error *error)
{
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0 && errno == EACCES)
        return explain_denial(path, error);
    if (fd < 0 && errno == ENOENT)
        return error_set(error, ENOENT, "the key file %s does not exist", path);
    if (fd < 0)
        return error_set(error, errno, "cannot open the key file %s: %m", path);

    AUTO(free) char *name = xasprintf("the key file %s", path);
    int r = check_file(fd, path, error);
    return r < 0 ? r : keyfile_read_fd(fd, name, key, error);
}

static bool is_space(uint8_t byte)
{
    return isspace(byte);
}

static bool is_hex_digit(uint8_t byte)
{
    return isxdigit(byte);
}

int keyfile_read_hex(const char *path, struct secret **key, struct error *error)
{
    AUTO(secret_free) struct secret *text = NULL;
    AUTO(buffer_release) struct buffer bytes = {.sensitive = true};
    int r = keyfile_read(path, &text, error);

    if (!text)
        return r;

    struct cursor cursor = cursor_of(secret_slice(text));
    cursor_span(&cursor, is_space);
    struct slice digits = cursor_span(&cursor, is_hex_digit);
    cursor_span(&cursor, is_space);
    if (!cursor_finished(&cursor) || digits.len != 2 * HEX_KEY_SIZE ||
        hex_decode(&bytes, digits) < 0)
        return error_set(error, EINVAL,
                         "the key file %s must hold 64 hex digits and nothing else, as "
                         "`openssl rand -hex 32` prints them",
                         path);

    *key = secret_copy(buffer_slice(&bytes));
    return 0;
}

struct secret *keyfile_format_hex(const struct secret *key)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};

    hex_encode(&text, secret_slice(key));
    buffer_append(&text, SLICE("\n"));
    return secret_copy(buffer_slice(&text));
}

int keyfile_create_hex(const char *path, struct error *error)
{
    AUTO(secret_free) struct secret *key = secret_random(HEX_KEY_SIZE);
    AUTO(secret_free) struct secret *text = keyfile_format_hex(key);
    int r = file_create(path, secret_slice(text), 0600);

    return r < 0 ? error_set(error, -r, "cannot make the key file %s: %m", path) : 0;
}

char *keyfile_locate(const char *given, const char *name)
{
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");

    if (given)
        return xstrdup(given);
    if (!credentials || !*credentials)
        return NULL;

    AUTO(free) char *path = xasprintf("%s/%s", credentials, name);
    return access(path, F_OK) < 0 && errno == ENOENT ? NULL : TAKE_PTR(path);
}

int keyfile_read_or_make_hex(const char *path, struct secret **key, struct error *error)
{
    int status = access(path, F_OK) == 0 ? 0 : keyfile_create_hex(path, error);

    return status < 0 && status != -EEXIST ? status : keyfile_read_hex(path, key, error);
}
