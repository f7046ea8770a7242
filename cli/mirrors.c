/* The tools' own files are read, and the tools are not run: root would be running them on another
 * user's settings. Only a host and a port ever leave a URL, since the rest may hold a password. */
#include "cli/mirrors.h"

#include <ctype.h>
#include <glob.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/address.h"
#include "common/address_class.h"
#include "common/cursor.h"
#include "common/file.h"
#include "common/memory.h"

#define SETTINGS_MAX ((size_t)1 << 20)

struct mirror {
    struct host host;
    uint16_t port;
    const char *tool;
};

struct survey {
    const char *tool;
    struct mirror *mirrors;
    size_t count;
};

typedef void (*settings_reader)(struct survey *survey, struct slice text);

static bool is_space(uint8_t byte)
{
    return isspace(byte) || byte == '"' || byte == '\'';
}

static bool is_word_byte(uint8_t byte)
{
    return !is_space(byte);
}

static bool is_key_byte(uint8_t byte)
{
    return !is_space(byte) && byte != '=' && byte != ':';
}

/* Empty at the end of the line, and at a comment. */
static struct slice take_word(struct cursor *line)
{
    cursor_span(line, is_space);

    struct slice word = cursor_span(line, is_word_byte);
    return word.len && strchr("#;", word.ptr[0]) ? SLICE("") : word;
}

static bool take_line(struct slice *text, struct cursor *line)
{
    bool any = text->len > 0;

    *line = (struct cursor){0};
    slice_cut(*text, '\n', &line->rest, text);
    return any;
}

static bool is_authority_byte(uint8_t byte)
{
    return !strchr("/?#", byte);
}

static bool parse_mirror(struct slice url, struct mirror *mirror)
{
    struct cursor in = cursor_of(url);
    bool tls = cursor_accept(&in, SLICE("https://"));

    if (!tls && !cursor_accept(&in, SLICE("http://")))
        return false;

    struct slice user, rest, authority = cursor_span(&in, is_authority_byte);
    while (slice_cut(authority, '@', &user, &rest))
        authority = rest;

    /* With a bare "/" in a password, what looked like the host was part of the credential. */
    if (slice_cut(in.rest, '@', &user, &rest))
        return false;
    return host_port_parse(authority, tls ? 443 : 80, &mirror->host, &mirror->port) == 0;
}

static void add_url(struct survey *survey, struct slice url)
{
    struct mirror mirror = {.tool = survey->tool};

    if (!parse_mirror(url, &mirror))
        return;
    for (size_t i = 0; i < survey->count; i++)
        if (survey->mirrors[i].port == mirror.port &&
            strcmp(survey->mirrors[i].host.name, mirror.host.name) == 0)
            return;
    *ARRAY_PUSH(survey->mirrors, survey->count) = mirror;
}

/* The first word of each line, as in apt-transport-mirror(1). */
static void read_url_lines(struct survey *survey, struct slice text)
{
    for (struct cursor line; take_line(&text, &line);)
        add_url(survey, take_word(&line));
}

static void read_file(struct survey *survey, const char *path, settings_reader read)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    struct stat status;

    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_read(path, SETTINGS_MAX, &text) < 0)
        return;

    struct cursor in = cursor_of(buffer_slice(&text));
    cursor_accept(&in, SLICE("\xef\xbb\xbf"));
    read(survey, in.rest);
}

static void add_urls(struct survey *survey, struct cursor *line)
{
    for (struct slice word; (word = take_word(line)).len;) {
        struct cursor in = cursor_of(word);

        if (cursor_accept(&in, SLICE("mirror+file:"))) {
            AUTO(free) char *path = xstrndup(in.rest.ptr, in.rest.len);
            read_file(survey, path, read_url_lines);
        } else {
            add_url(survey, word);
        }
    }
}

/* sources.list(5): "deb [OPTIONS] URI SUITE COMPONENTS" */
static void read_apt_list(struct survey *survey, struct slice text)
{
    for (struct cursor line; take_line(&text, &line);)
        if (slice_starts_with(take_word(&line), SLICE("deb")))
            add_urls(survey, &line);
}

/* One line of "KEY = VALUE" or "KEY: VALUE". An indented line continues the last key's value. */
static void take_key(struct cursor *line, struct slice *key)
{
    if (cursor_span(line, is_space).len || line->rest.len == 0 || strchr("#;", line->rest.ptr[0]))
        return;
    *key = cursor_span(line, is_key_byte);
    cursor_span(line, is_space);
    cursor_take(line, 1);
}

/* sources.list(5), "deb822-style format": stanzas with an empty line between them. */
static void read_apt_stanzas(struct survey *survey, struct slice text)
{
    struct slice key = {0};
    size_t before = survey->count;
    bool enabled = true, more = true;

    while (more) {
        struct cursor line;

        more = take_line(&text, &line);
        if (line.rest.len == 0 || slice_equal(line.rest, SLICE("\r"))) {
            before = survey->count = enabled ? survey->count : before;
            enabled = true;
        }
        take_key(&line, &key);
        if (slice_equal_nocase(key, SLICE("URIs")))
            add_urls(survey, &line);
        else if (slice_equal_nocase(key, SLICE("Enabled")))
            enabled &= !slice_equal_nocase(take_word(&line), SLICE("no"));
    }
}

static void read_pip(struct survey *survey, struct slice text)
{
    struct slice key = {0};

    for (struct cursor line; take_line(&text, &line);) {
        take_key(&line, &key);
        if (slice_ends_with(key, SLICE("index-url")) || slice_ends_with(key, SLICE("index_url")))
            add_urls(survey, &line);
    }
}

/* npmrc(5): "registry=URL" and "@SCOPE:registry=URL" */
static void read_npm(struct survey *survey, struct slice text)
{
    for (struct cursor line; take_line(&text, &line);) {
        struct cursor before = {0};

        slice_cut(line.rest, '=', &before.rest, &line.rest);

        struct slice key = take_word(&before);
        if (slice_equal(key, SLICE("registry")) || slice_ends_with(key, SLICE(":registry")))
            add_urls(survey, &line);
    }
}

/* A path that starts with "~" is looked for in each home, and one with "$" names a variable. With
 * no reader, that variable holds URLs. */
static const struct place {
    const char *tool, *path;
    settings_reader read;
} places[] = {
    {"apt", "/etc/apt/sources.list", read_apt_list},
    {"apt", "/etc/apt/sources.list.d/*.list", read_apt_list},
    {"apt", "/etc/apt/sources.list.d/*.sources", read_apt_stanzas},
    {"npm", "$npm_config_registry"},
    {"npm", "$NPM_CONFIG_REGISTRY"},
    {"npm", "$npm_config_userconfig", read_npm},
    {"npm", "$NPM_CONFIG_USERCONFIG", read_npm},
    {"npm", "~/.npmrc", read_npm},
    {"npm", "/etc/npmrc", read_npm},
    {"npm", "/usr/etc/npmrc", read_npm},
    {"npm", "/usr/local/etc/npmrc", read_npm},
    {"pip", "$PIP_INDEX_URL"},
    {"pip", "$PIP_EXTRA_INDEX_URL"},
    {"pip", "$PIP_CONFIG_FILE", read_pip},
    {"pip", "~/.config/pip/pip.conf", read_pip},
    {"pip", "~/.pip/pip.conf", read_pip},
    {"pip", "/etc/pip.conf", read_pip},
    {"pip", "/etc/xdg/pip/pip.conf", read_pip},
};

static void visit_homes(struct survey *survey, const struct place *place)
{
    const char *caller = getenv("SUDO_USER");
    const struct passwd *account = caller ? getpwnam(caller) : NULL;
    const char *homes[] = {account ? account->pw_dir : NULL, getenv("HOME")};

    for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
        AUTO(free) char *path = homes[i] ? xasprintf("%s%s", homes[i], place->path + 1) : NULL;

        read_file(survey, path, place->read);
    }
}

static void visit(struct survey *survey, const struct place *place)
{
    glob_t found;

    survey->tool = place->tool;
    if (!place->read) {
        struct cursor urls = cursor_of(slice_of(getenv(place->path + 1)));

        add_urls(survey, &urls);
    } else if (place->path[0] == '$') {
        read_file(survey, getenv(place->path + 1), place->read);
    } else if (place->path[0] == '~') {
        visit_homes(survey, place);
    } else if (glob(place->path, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            read_file(survey, found.gl_pathv[i], place->read);
        globfree(&found);
    }
}

static void write_rule(struct buffer *yaml, const struct mirror *mirror)
{
    const struct host *host = &mirror->host;
    const char *quote = host->family == AF_INET6 ? "\"" : "";
    bool is_private = host->family == AF_UNSPEC
                          ? strcmp(host->name, "localhost") == 0
                          : address_classify(&host->address, host->family) != ADDRESS_PUBLIC;

    if (mirror->port == 443 && host->family == AF_UNSPEC && !is_private)
        buffer_printf(yaml, "      # - %s", host->name);
    else
        buffer_printf(yaml, "      # - {host: %s%s%s, port: %u%s}", quote, host->name, quote,
                      mirror->port, is_private ? ", private: true" : "");
    buffer_printf(yaml, "  # %s\n", mirror->tool);
}

void mirrors_suggest(struct buffer *yaml)
{
    struct survey survey = {0};

    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        visit(&survey, &places[i]);
    for (size_t i = 0; i < survey.count; i++)
        write_rule(yaml, &survey.mirrors[i]);
    free(survey.mirrors);
}
