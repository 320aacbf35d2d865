#include "traces/variant.h"

#include <sys/stat.h>

#include "traces/chakra/origin.h"
#include "traces/format.h"
#include "traces/language/parser.h"
#include "traces/load.h"
#include "traces/profiles/what_ifs.h"

#define copy_items(to, from)                                                                                           \
    vec_each (item, from) {                                                                                            \
        vec_push(to, *item);                                                                                           \
    }

// Programs, members and names stay the base's, since what-ifs replace them and never write to them.
static void borrow_profiles(const Schedule *base, Schedule *variant) {
    variant->origin = base->origin;
    variant->world = base->world;
    variant->settings = settings_copy(&base->settings);
    variant->hosts = base->hosts;
    variant->hides_waiting = base->hides_waiting;
    variant->has_doubts = base->has_doubts;
    variant->is_damaged = base->is_damaged;
    variant->basis = base->basis;
    copy_items(&variant->groups, &base->groups);
    copy_items(&variant->families, &base->families);
    copy_items(&variant->threads, &base->threads);
    copy_items(&variant->programs, &base->programs);
    copy_items(&variant->notes, &base->notes);
    variant->recorded = arena_copy(&variant->arena, base->recorded, (size_t)base->world * sizeof(Recorded));
    for (int rank = 0; rank < base->world; rank++) {
        variant->recorded[rank].measured.steps = (Int64Vec){0};
        copy_items(&variant->recorded[rank].measured.steps, &base->recorded[rank].measured.steps);
    }
}

// The scales apply to the text as it is. Whatever else a recording takes has to be known while that is written.
static bool needs_files(const Schedule *base, const Assignments *changes) {
    bool needs = false;
    bool resizes = false;
    vec_each (change, changes) {
        needs |= !strcasestr(change->key, "_scale");
        resizes |= strcasecmp(change->key, "world") == 0;
    }
    return (needs && is_from_recorder(base)) || (resizes && is_from_chakra(base));
}

static bool load_again(const Schedule *base, const Assignments *overrides, Schedule *variant, Error *error) {
    bool in_files = base->files.count > 0;
    vec_each (path, &base->files) {
        struct stat status;
        in_files &= stat(*path, &status) == 0 && S_ISREG(status.st_mode);
    }
    if (!in_files) {
        return fail(error, NULL, "a recording is read again for each setting, so it must be in files");
    }
    return load_input(&(LoadRequest){.paths = base->files, .overrides = *overrides, .preferred = FROM_TEXT}, variant,
                      error);
}

static bool parse_again(const Schedule *base, const Assignments *changes, Schedule *variant, Error *error) {
    const ScheduleSource *source = &base->source;
    Assignments overrides = {0};
    for (size_t i = 0; i < source->override_count; i++) {
        vec_push(&overrides, source->overrides[i]);
    }
    copy_items(&overrides, changes);
    bool reloads = needs_files(base, changes);
    bool sound = reloads ? load_again(base, &overrides, variant, error)
                         : parse_schedule(source->path, source->text, &overrides, variant, error);
    variant->basis = reloads ? variant->basis : base->basis;
    variant->has_doubts |= base->has_doubts;
    variant->is_damaged |= base->is_damaged;
    variant->hosts = variant->world <= base->world ? base->hosts : NULL;
    vec_free(&overrides);
    return sound;
}

bool vary_schedule(const Schedule *base, const Assignments *changes, Schedule *variant, Error *error) {
    schedule_init(variant);
    bool sound = false;
    if (base->origin == FROM_PROFILES) {
        borrow_profiles(base, variant);
        sound = apply_overrides(variant, changes, error) && apply_what_ifs(variant, error);
    } else if (base->source.text) {
        sound = parse_again(base, changes, variant, error);
    } else {
        return fail(error, NULL, "this input cannot be varied; 'lockstep convert' makes a schedule of it, which can");
    }
    return sound && settings_check_ranks(&variant->settings, variant->world, error);
}
