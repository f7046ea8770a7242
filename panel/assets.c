#include "panel/assets.h"

#include "common/base/cleanup.h"

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* clang-format off */
#define ASSETS(X) \
    X(page,       "/",             "index.html",      HTML) \
    X(signed_out, "/signed-out",   "signed-out.html", HTML) \
    X(style,      "/panel.css",    "panel.css",       "text/css; charset=utf-8") \
    X(icon,       "/icon.svg",     "icon.svg",        "image/svg+xml") \
    X(main,       "/main.js",      "main.js",         SCRIPT) \
    X(api,        "/api.js",       "api.js",          SCRIPT) \
    X(view,       "/view.js",      "view.js",         SCRIPT) \
    X(period,     "/period.js",    "period.js",       SCRIPT) \
    X(filters,    "/filters.js",   "filters.js",      SCRIPT) \
    X(dom,        "/dom.js",       "dom.js",          SCRIPT) \
    X(list,       "/list.js",      "list.js",         SCRIPT) \
    X(format,     "/format.js",    "format.js",       SCRIPT) \
    X(action,     "/action.js",    "action.js",       SCRIPT) \
    X(health,     "/health.js",    "health.js",       SCRIPT) \
    X(chain,      "/chain.js",     "chain.js",        SCRIPT) \
    X(chart,      "/chart.js",     "chart.js",        SCRIPT) \
    X(runs,       "/runs.js",      "runs.js",         SCRIPT) \
    X(run,        "/run.js",       "run.js",          SCRIPT) \
    X(activity,   "/activity.js",  "activity.js",     SCRIPT) \
    X(rows,       "/rows.js",      "rows.js",         SCRIPT) \
    X(approvals,  "/approvals.js", "approvals.js",    SCRIPT) \
    X(refusals,   "/refusals.js",  "refusals.js",     SCRIPT) \
    X(grants,     "/grants.js",    "grants.js",       SCRIPT) \
    X(usage,      "/usage.js",     "usage.js",        SCRIPT)

#define EMBED(name, path, file, type) \
    __asm__(".pushsection .rodata\n" \
            "asset_" #name "_start: .incbin \"panel/web/" file "\"\n" \
            "asset_" #name "_end:\n" \
            ".popsection"); \
    extern const char asset_##name##_start[], asset_##name##_end[];
/* clang-format on */

#define ROW(name, path, file, type) {path, type, asset_##name##_start, asset_##name##_end},

ASSETS(EMBED)
static const struct asset assets[] = {ASSETS(ROW)};

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(assets); i++)
        if (strcmp(assets[i].path, path) == 0)
            return &assets[i];
    return NULL;
}

const struct asset *asset_signed_out(void)
{
    return asset_find("/signed-out");
}
