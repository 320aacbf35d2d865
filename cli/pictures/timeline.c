// The page's timeline. What many bars have in common is a `look`, and a bar is a few numbers in a flat list.
#include "cli/pictures/drawings.h"
#include "cli/pictures/lanes.h"

enum { RANKS_APART = 4, MOST_ROLES = 32, MOST_SPANS = 100 * 1000 };

typedef struct {
    yajl_gen json;
    const Scene *scene;
    Map look_by_content;
    VEC(const Span *) looks;
} Sheet;

static int look_of(Sheet *sheet, const Span *span) {
    uint64_t content = hash_bytes(&span->operation, sizeof span->operation) +
                       hash_mix(key_of_pair(span->kind == SPAN_STEP ? span->step : span->group, span->kind));
    int look = map_number(&sheet->look_by_content, content);
    if ((size_t)look == sheet->looks.count) {
        vec_push(&sheet->looks, span);
    }
    return look;
}

// In the order of BAR_FIELDS in page/timeline.js.
static void put_bar(Sheet *sheet, const Bar *bar) {
    const Span *span = bar->span;
    const int64_t fields[] = {bar->from,           bar->released - bar->from,
                              bar->to - bar->from, look_of(sheet, span),
                              span->rank,          span->meeting,
                              span->number,        span->awaited,
                              span->critical,      span->end == NONE && sheet->scene->stuck};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        yajl_gen_integer(sheet->json, fields[i]);
    }
}

static void put_role(Sheet *sheet, const RankClass *role, Window window) {
    yajl_gen json = sheet->json;
    yajl_gen_map_open(json);
    put_ranks(key(json, "ranks"), &role->ranks);
    put_string(key(json, "mark"), role->mark);
    yajl_gen_array_open(key(json, "lanes"));
    PictureLanes lanes = lanes_of(sheet->scene, role->ranks.items[0], window);
    vec_each (lane, &lanes) {
        yajl_gen_map_open(json);
        put_string(key(json, "name"), lane_name(sheet->scene, lane).text);
        yajl_gen_array_open(key(json, "bars"));
        vec_each (bar, &lane->bars) {
            put_bar(sheet, bar);
        }
        yajl_gen_array_close(json);
        yajl_gen_map_close(json);
    }
    lanes_free(&lanes);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_look(const Sheet *sheet, const Span *span) {
    yajl_gen json = sheet->json;
    yajl_gen_map_open(json);
    put_string(key(json, "kind"), span_kind_name(sheet->scene, span));
    put_string(key(json, "name"), span_name(sheet->scene, span).text);
    if (is_communication(span)) {
        put_string(key(json, "group"), sheet->scene->schedule->groups.items[span->group].name);
    }
    put_site(json, span->operation.site);
    yajl_gen_map_close(json);
}

void put_timeline(yajl_gen json, const Scene *scene) {
    Sheet sheet = {.json = json, .scene = scene};
    ShownRanks cast =
        cast_for(scene, (ShownRanksLimits){.apart = RANKS_APART, .roles = MOST_ROLES, .spans = MOST_SPANS});
    Window window = window_for(scene, &cast, MOST_SPANS);
    Text caption = {0};
    text_add(&caption, "%s", scene_caption(scene));
    describe_omissions(&cast, window, &caption);
    yajl_gen_map_open(json);
    put_string(key(json, "caption"), caption.items);
    yajl_gen_integer(key(json, "from_ns"), window.from);
    yajl_gen_integer(key(json, "to_ns"), window.to);
    if (scene->stuck) {
        yajl_gen_integer(key(json, "stuck_at_ns"), scene->last_change);
    }
    yajl_gen_array_open(key(json, "roles"));
    vec_each (role, &cast.roles) {
        put_role(&sheet, role, window);
    }
    yajl_gen_array_close(json);
    yajl_gen_array_open(key(json, "critical_path"));
    Bars path = critical_path(scene);
    vec_each (bar, &path) {
        if (window_shows(scene, window, bar->span)) {
            put_bar(&sheet, bar);
        }
    }
    yajl_gen_array_close(json);
    yajl_gen_array_open(key(json, "looks"));
    vec_each (look, &sheet.looks) {
        put_look(&sheet, *look);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    vec_free(&path);
    vec_free(&caption);
    vec_free(&sheet.looks);
    map_free(&sheet.look_by_content);
    cast_free(&cast);
}
