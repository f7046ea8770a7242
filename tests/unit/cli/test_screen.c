#include "cli/screen/answers.h"
#include "cli/screen/filter.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

#define CSI "\033["
#define OSC "\033]"
#define DCS "\033P"
#define APC "\033_"
#define ST "\033\\"

static void assert_bytes(struct buffer *out, const char *expected, const char *printed)
{
    AUTO(buffer_release) struct buffer shown = {0};

    if (!slice_equal(buffer_slice(out), slice_of(expected))) {
        text_escape(&shown, slice_of(printed));
        buffer_append(&shown, SLICE("  gave  "));
        text_escape(&shown, buffer_slice(out));
        fail_msg("%s", buffer_string(&shown));
    }
    buffer_clear(out);
}

/* Cut in two at every point. NULL leaves what is written at the end unchecked. */
static void assert_filtered(const char *printed, const char *shown, const char *at_the_end)
{
    AUTO(buffer_release) struct buffer out = {0};
    struct slice whole = slice_of(printed);

    for (size_t cut = 0; cut <= whole.len; cut++) {
        struct screen_filter filter = {0};

        screen_filter_feed(&filter, slice_head(whole, cut), &out);
        screen_filter_feed(&filter, slice_skip(whole, cut), &out);
        assert_bytes(&out, shown, printed);
        screen_filter_finish(&filter, &out);
        if (at_the_end)
            assert_bytes(&out, at_the_end, printed);
        buffer_clear(&out);
    }
}

/* clang-format off */
static const char *const removed[] = {
    /* The clipboard */
    OSC "52;c;?\a", OSC "52;c;eA==" ST, OSC "052;c;?\a", OSC "5\r2;c;?\a", OSC "52;c;eA\n==\a",
    OSC "4294967348;c;?\a", "\x9d" "52;c;?\x9c", "\xc2\x9d" "52;c;?\xc2\x9c", OSC "52;c;?\x9c",
    OSC "5522;type=read;Lg==" ST, CSI "?5522h", OSC "1337;Copy=:eA==\a",
    OSC "1337;CopyToClipboard=\a", OSC "50;CopyToClipboard=\a",
    /* Files */
    OSC "5113;ac=send;id=1" ST, OSC "1337;File=name=eA==:eA==\a", OSC "1337;RequestUpload=\a",
    APC "Ga=T,t=f;L2V0Yw==" ST, APC "Gt=t;eA==" ST, APC "Gt=d,t=s;eA==" ST, APC "Ga=Tt=f;eA==" ST,
    CSI "5i", CSI "?5i", CSI "i", CSI "?46h", OSC "46;/tmp/log\a", OSC "I;/etc/passwd" ST,
    OSC "0;::TRZSZ:TRANSFER:R:1.1.6\a",
    /* Keys */
    DCS "0;1|17/6c730d" ST, "\x90" "1|17/41\x9c", DCS "+p787465726d" ST, CSI "0;59;13p", CSI "2h",
    CSI "20h", CSI "?67h", CSI "?1051h", CSI "?2l", CSI ">1;2m", CSI ">4;1f", "\033 G",
    OSC "777;keysym;x\a", OSC "50;ProfileName=x\a", OSC "1337;SetProfile=x\a", CSI "12;2]",
    /* Through a multiplexer, and commands to the terminal */
    DCS "tmux;\033" OSC "52;c;eA==\a" ST, DCS OSC "52;c;eA==\a" ST, DCS "1000p" ST,
    DCS "@kitty-cmd{}" ST, OSC "83;stuff x\a", OSC "9;7;\"calc\"\a", OSC "7;file://h/tmp\a",
    OSC "51;Ex\a", OSC "633;E;x\a", OSC "8;;ssh://-oProxyCommand=x" ST, "\033kname" ST,
    /* Answers that the run would choose */
    CSI "21t", CSI "20t", CSI "021t", CSI "22;21t", DCS "$qx" ST, DCS "+q6c73" ST, "\005",
    OSC "2;?\a", OSC "50;?\a", OSC "99;i=ls:p=?;" ST, OSC "99;i=ls:a=report;x" ST,
    CSI "1;1;1;1;1;1*y",
    /* The window, the encoding, and unknown strings */
    CSI "8;1;1t", CSI "?38h", "\033%@", "\033^x" ST, "\033Xx" ST, APC "x" ST, OSC "R",
};

static const char *const kept[] = {
    "plain\r\n\t\b\a", "\xc3\x9d" "52;c;?\a \xe2\x80\x9d \xf0\x9f\x90\x9b \xc2\xa0", "caf\xe9 ",
    CSI "1;38;2;255;0;0;48:5:17m", CSI "4:3m", CSI "12;40H", CSI "2J", CSI "3J", CSI "K", CSI "5A",
    CSI "1;24r", CSI "2S", CSI "3b", "\0337", "\0338", "\033M", "\033c", "\033(0", "\033=",
    CSI "5 q", CSI "!p", CSI "s", CSI "u",
    CSI "?25l", CSI "?1049h", CSI "?1000;1002;1006h", CSI "?1003l", CSI "?1004h", CSI "?2004h",
    CSI "?2026h", CSI "?2031h", CSI "?1007h", CSI "4l",
    CSI ">1u", CSI ">31u", CSI "<u", CSI "<1u", CSI "=5;1u", CSI "?u", CSI ">4;2m", CSI ">4m",
    CSI "c", CSI ">c", CSI ">0q", CSI ">q", CSI "6n", CSI "?6n", CSI "?2026$p", CSI "?996n",
    CSI "14t", CSI "18t", CSI "22;0t", CSI "23;0;0t",
    OSC "0;\xe2\x9c\xb3 a title\a", OSC "2;" ST, OSC "10;?\a", OSC "11;?" ST, OSC "4;0;?;1;?\a",
    OSC "12;#ff8800\a", OSC "11;rgb:10/20/30" ST, OSC "112\a", OSC "104\a",
    OSC "8;id=1;https://example.org/a;b?c" ST, OSC "8;;file:///work/a.c\a", OSC "8;;" ST,
    OSC "8;;vscode://file/work/a.c:3" ST,
    OSC "9;done\a", OSC "9;3 files changed\a", OSC "9;4;1;50\a", OSC "777;notify;a;b\a",
    OSC "99;i=7:d=0:p=title;a" ST, OSC "99;i=7:d=1:a=focus;" ST, OSC "99;;a" ST,
    OSC "66;w=1; " ST, OSC "22;pointer\a", OSC "133;A\a",
    APC "Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA" ST, DCS "0;1q\"1;1;2;6#0;2;0;0;0#0!2~$-" ST,
};
/* clang-format on */

TEST(removes_what_acts_outside_the_screen)
{
    for (size_t i = 0; i < ARRAY_LEN(removed); i++) {
        AUTO(buffer_release) struct buffer printed = {0};

        buffer_printf(&printed, "a%sb", removed[i]);
        assert_filtered(buffer_string(&printed), "ab", "");
    }
}

TEST(keeps_what_programs_draw_and_ask_with)
{
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        assert_filtered(kept[i], kept[i], NULL);
}

TEST(a_removal_splices_nothing_together)
{
    static const char *const cases[][2] = {
        {"\033" OSC "52;c;?\a]52;c;?\a", "]52;c;?\a"},
        {OSC "5" CSI "21t2;c;?\a", "2;c;?\a"},
        {OSC "0;a" OSC "52;c;?\a", ""},
        {OSC "0;a\x9d"
             "52;c;?\a",
         ""},
        {OSC "0;a\030"
             "52;c;?\a",
         "52;c;?\a"},
        {"\033\n]52;c;?\a", "\n"},
        {CSI "2\r1t", "\r"},
        {CSI "2\032"
             "1t",
         "1t"},
        {"\xc2\005\x9d"
         "52;c;?\a",
         "\xc2"},
        {"\xc0\x9b"
         "21t",
         "\xc0"},
        {"\xe0\x82\x9d"
         "52;c;?\a",
         "\xe0"},
        {"\x9d lost\nkept", "\nkept"},
        {CSI "?1000;5522;1006l", CSI "?1000;1006l"},
        {"::TRZSZ:TRZSZ:\005TRANSFER:R", "::TRZSZ:TRZSZ:TRANSFER :R"},
        {"**\030B00000000000000", "**B00000000 000000"},
        {"rz waiting to receive.**\030B0100000023be50", "rz waiting to receive.**B010 0000023be50"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_filtered(cases[i][0], cases[i][1], "");
}

TEST(the_end_leaves_no_sequence_open_and_no_mode_set)
{
    static const char *const cases[][2] = {
        {CSI "?2004;1004h" CSI "?25l" CSI "?1004l", CSI "?2004l" CSI "?25h"},
        {CSI "?1h\033=" CSI ">4;2m", CSI "?1l" CSI ">4m\033>"},
        {CSI ">1u" CSI ">3u" CSI ">7u" CSI "<u", CSI "<2u"},
        {CSI "=8u", CSI "=0u"},
        {CSI ">1u" CSI "?1049h" CSI ">1u", CSI "<1u" CSI "?1049l" CSI "<1u"},
        {CSI "?1049h" CSI ">1u" CSI "?1049l", CSI "?1049h" CSI "<1u" CSI "?1049l"},
        {CSI "8m\033(0" OSC "8;;https://a/\a", CSI "m" OSC "8;;" ST "\033(B"},
        {OSC "11;#000000\a" OSC "10;?\a", OSC "111" ST},
        {CSI "?1049h" CSI ">1u" CSI "1m" CSI "0m" CSI "<u" CSI "?1049l", ""},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_filtered(cases[i][0], cases[i][0], cases[i][1]);
    assert_filtered("a" OSC "0;unfinished", "a", "");
    assert_filtered("a" CSI "2", "a", "");
    assert_filtered("caf\xe9", "caf", "\xe9");
}

TEST(a_run_that_continues_gets_its_modes_back)
{
    static const char printed[] = CSI ">1u" CSI "?1049h" CSI "?2004h" CSI ">5u" CSI ">4;2m\033=";
    AUTO(buffer_release) struct buffer out = {0};
    struct screen_filter filter = {0};

    screen_filter_feed(&filter, slice_of(printed), &out);
    buffer_clear(&out);
    screen_modes_redo(&filter.modes, &out);
    assert_bytes(&out, printed, printed);
    screen_filter_finish(&filter, &out);
}

TEST(an_endless_string_takes_bounded_memory)
{
    static char filling[4096];
    AUTO(buffer_release) struct buffer out = {0};
    struct screen_filter filter = {0};

    memset(filling, 'a', sizeof(filling));
    screen_filter_feed(&filter, SLICE(OSC "0;"), &out);
    for (size_t fed = 0; fed < 3 * SCREEN_MAX_SEQUENCE; fed += sizeof(filling))
        screen_filter_feed(&filter, (struct slice){filling, sizeof(filling)}, &out);
    assert_true(buffer_len(&filter.sequence) <= SCREEN_MAX_SEQUENCE + 1);
    screen_filter_feed(&filter, SLICE("\ab"), &out);
    screen_filter_finish(&filter, &out);
    assert_slice_equal(buffer_slice(&out), "b");
}

TEST(no_character_opens_a_sequence_in_a_terminal_without_utf_8)
{
    AUTO(buffer_release) struct buffer out = {0};
    struct screen_filter filter = {.may_be_eight_bit = true};

    screen_filter_feed(&filter, SLICE("\303\23552;c;?\a" OSC "0;\303\234\303\23552\a\351"), &out);
    screen_filter_finish(&filter, &out);
    assert_slice_equal(buffer_slice(&out), "\303\235" ST "52;c;?\a" OSC "0;\303\23452\a\351");
}

TEST(a_private_answer_reaches_the_run_empty)
{
    static const char *const cases[][2] = {
        {"a" OSC "52;c;c2VjcmV0\ab", "a" OSC "52;\ab"},
        {"\033" OSC "52;;c2VjcmV0" ST "b", "\033" OSC "52;" ST "b"},
        {OSC "5522;type=read:status=DATA;eA==" ST, OSC "5522;" ST},
        {"\23552;c;eA==\234\23552;c;eA==\234b", "\23552;\234\23552;\234b"},
        {"\302\23552;c;eA==\302\234b", "\302\23552;\302\234b"},
        {OSC "52;typed by chance\rnext", OSC "52;\rnext"},
        {"\342\200\23552;pasted", "\342\200\23552;pasted"},
        {OSC "11;rgb:00/00/00\a" CSI "52;1R\033", OSC "11;rgb:00/00/00\a" CSI "52;1R\033"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(buffer_release) struct buffer out = {0};
        struct answer_filter filter = {0};

        for (const char *typed = cases[i][0]; *typed; typed++) {
            char key = *typed;

            buffer_append(&out, (struct slice){&key, answer_filter_apply(&filter, &key, 1)});
        }
        assert_bytes(&out, cases[i][1], cases[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removes_what_acts_outside_the_screen),
        cmocka_unit_test(keeps_what_programs_draw_and_ask_with),
        cmocka_unit_test(a_removal_splices_nothing_together),
        cmocka_unit_test(the_end_leaves_no_sequence_open_and_no_mode_set),
        cmocka_unit_test(a_run_that_continues_gets_its_modes_back),
        cmocka_unit_test(an_endless_string_takes_bounded_memory),
        cmocka_unit_test(no_character_opens_a_sequence_in_a_terminal_without_utf_8),
        cmocka_unit_test(a_private_answer_reaches_the_run_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
