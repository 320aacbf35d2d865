#include "cli/store/share.h"

#include "base/map.h"
#include "base/units.h"

enum { SHARE_LIMIT = 1 << 20 };

// NONE unless it is a whole number.
static int64_t number_in(const char *text, size_t length) {
    int64_t number = NONE;
    return length && strspn(text, "0123456789") >= length && parse_decimal(text, length, 1, &number) &&
                   number <= INT32_MAX
               ? number
               : NONE;
}

static int64_t variable(const char *name, int64_t otherwise) {
    const char *value = getenv(name);
    return value ? number_in(value, strlen(value)) : otherwise;
}

// A share of a share: an array's task can start several processes.
static bool divide(SweepShare *share, int64_t index, int64_t count) {
    if (index < 0 || index >= count || count * share->count > SHARE_LIMIT) {
        return false;
    }
    *share = (SweepShare){(int)(share->index * count + index), (int)(share->count * count)};
    return true;
}

static bool divide_by_array(SweepShare *share, Error *error) {
    int64_t task = variable("SLURM_ARRAY_TASK_ID", NONE);
    int64_t first = variable("SLURM_ARRAY_TASK_MIN", 0);
    int64_t step = MAX(variable("SLURM_ARRAY_TASK_STEP", 1), 1);
    int64_t count = variable("SLURM_ARRAY_TASK_COUNT", NONE);
    int64_t last = variable("SLURM_ARRAY_TASK_MAX", first + (count - 1) * step);
    return task == NONE || (last == first + (count - 1) * step && divide(share, (task - first) / step, count)) ||
           fail(error, "SLURM_ARRAY_TASK_ID", "the array's tasks are not evenly numbered; give --share K/N");
}

static bool divide_by_launcher(SweepShare *share, Error *error) {
    // In a batch script Slurm sets its count of tasks too, though only one process runs. That has no step.
    static const char *const names[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (getenv(names[i][0]) && getenv(names[i][1])) {
            return divide(share, variable(names[i][0], NONE), variable(names[i][1], NONE)) ||
                   fail(error, names[i][0], "this is no rank below %s; give --share K/N", names[i][1]);
        }
    }
    return true;
}

bool find_share(const char *asked, SweepShare *share, Error *error) {
    *share = (SweepShare){0, 1};
    if (!asked) {
        return divide_by_array(share, error) && divide_by_launcher(share, error);
    }
    const char *slash = strchr(asked, '/');
    return (slash && divide(share, number_in(asked, slash - asked) - 1, number_in(slash + 1, strlen(slash + 1)))) ||
           fail(error, "--share", "expected K/N with K from 1 to N, such as 2/8, not '%s'", asked);
}

const char *path_of_share(Arena *arena, const char *path, const char *name) {
    const char *dot = strrchr(base_name(path), '.');
    size_t stem = dot && dot != base_name(path) ? (size_t)(dot - path) : strlen(path);
    return arena_format(arena, "%.*s.%s%s", (int)stem, path, name, path + stem);
}
