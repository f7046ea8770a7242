/* The names are those of xterm's "Control Sequences" and of kitty's protocol extensions. */
#include "cli/screen/harmless.h"

#include <regex.h>
#include <string.h>

#include "common/base/cleanup.h"

#define NUMBER "[0-9]{0,5}"
#define COLOUR "(\\?|#?[[:alnum:]:/. ]+)"
#define BASE64 "[[:alnum:]+/=]*"

/* All keys but `t`, by which an image could name a file or shared memory. */
#define IMAGE_KEY "(t=d|[a-su-zA-Z]=(-?[0-9]+|[[:alpha:]]))"

/* None that asks for a report, which would repeat the `i` that the run chose. */
#define NOTIFICATION_KEY "([deiouw]=[[:alnum:]_+.-]*|p=(title|body|close)|a=-?focus)"

static const struct {
    char opener; /* 0 for a plain escape sequence. */
    const char *pattern;
} harmless[] = {
    /* The cursor, tab stops, the keypad, a full reset, and line drawing. */
    {0, "^([6789DEHMc=>]|#[3-6]|[()*+][0AB])$"},

    /* Selective erasure, a soft reset, the cursor's shape and kitty's keyboard protocol. */
    {'[', "^(\\?[0-2]?[JK]|!p|[0-6]? q|[<>][0-9]{0,2}u|=[0-9]{1,2}(;[1-3])?u)$"},
    /* modifyOtherKeys, whether Shift reaches mouse reports, and the stack of titles. */
    {'[', "^(>4(;[0-3]?)?m|>[01]?s|2[23](;[0-2]){0,2}t)$"},
    /* Questions: identity, status, cursor, colour scheme, keyboard, a mode, and sizes. */
    {'[', "^([>=]?0?c|>0?q|[56]n|\\?(6|996)n|\\?u|\\?4m|\\??" NUMBER "\\$p)$"},
    {'[', "^((14|14;2|16|18)t|\\?[12];[14](;0)?S)$"},

    /* A title. To rxvt, one that is just "?" is a question. */
    {']', "^[012];([^?].*|\\?.+)?$"},
    /* Colours: set, ask and reset. */
    {']', "^(4(;[0-9]+;" COLOUR ")+|1[0-2];" COLOUR "|1[0-9](;\\?)+|104[0-9;]*|11[0-9];?)$"},
    /* A link. Other schemes start programs with arguments. */
    {']',
     "^8;[^;]*;((https?|ftp|file|mailto):.*|(vscode|vscode-insiders|cursor|windsurf)://file/.*)?$"},
    /* Notifications and progress. After "9;", other numbers are ConEmu's, and one runs a program.
     */
    {']', "^(9;[0-9]*[^0-9;].*|9;4(;[0-9]*)*|777;notify;.*)$"},
    {']', "^99;(" NOTIFICATION_KEY "(:" NOTIFICATION_KEY ")*)?;.*$"},
    /* The pointer's shape, sized text, and the marks around a prompt. */
    {']', "^(22;[a-z_-]*|66;[a-z0-9=:]*;.*|133;[A-D](;[0-9]+)?)$"},

    /* Images that carry their own pixels: sixel, and kitty's. */
    {'P', "^[0-9;]*q[!\"#$0-9;?-~-]*$"},
    {'_', "^G(" IMAGE_KEY "(," IMAGE_KEY ")*)?(;" BASE64 ")?$"},
};

/* Colours, moves and erasures are nearly all sequences, so they skip the patterns. */
static bool is_plain_drawing(const char *parameters)
{
    size_t len = strspn(parameters, "0123456789;:");
    char final = parameters[len];

    if (final == 'm')
        return len <= 256;
    /* With more parameters, T starts a mode of the mouse. */
    if (final == 'T' || final == 'b')
        return len <= 4;
    return len <= 11 && final && strchr("@ABCDEFGHIJKLMPSXZ`adefgrsu", final);
}

bool sequence_is_harmless(const char *sequence)
{
    static regex_t compiled[ARRAY_LEN(harmless)];
    static bool is_compiled[ARRAY_LEN(harmless)];
    bool has_opener = strchr("[]P_", sequence[0]);

    if (sequence[0] == '[' && is_plain_drawing(sequence + 1))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++) {
        if (harmless[i].opener != (has_opener ? sequence[0] : 0))
            continue;
        if (!is_compiled[i] && regcomp(&compiled[i], harmless[i].pattern, REG_EXTENDED | REG_NOSUB))
            abort();
        is_compiled[i] = true;
        if (regexec(&compiled[i], sequence + has_opener, 0, NULL, 0) == 0)
            return true;
    }
    return false;
}
