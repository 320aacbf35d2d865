// A job's logs, and all else that is read together with them.

#include "traces/logs/log.h"

static bool has_time_of_day(const char *text) {
    for (const char *at = text; (at = strchr(at, ':')); at++) {
        if (at > text && is_digit(at[-1]) && is_digit(at[1]) && is_digit(at[2]) && at[3] == ':' && is_digit(at[4])) {
            return true;
        }
    }
    return false;
}

static bool has_loss(const char *text) {
    for (const char *at = text; (at = strcasestr(at, "loss")); at++) {
        const char *figure = at + strlen("loss") + strspn(at + strlen("loss"), "'\" :=");
        if (is_digit(figure[0]) && figure[1] == '.') {
            return true;
        }
    }
    return false;
}

static bool has_any(const char *text, const char *const *words) {
    while (*words && !strstr(text, *words)) {
        words++;
    }
    return *words != NULL;
}

// A log may run for long before anything goes wrong, so whatever looks like a program's output counts.
static bool looks_like_output(const char *text) {
    static const char *const signs[] = {
        "[rank", "[Rank ", "ProcessGroup", "NCCL WARN", "Error: ", "it/s]", "s/it]", "(most recent call", NULL};
    static const char *const collectors[] = {"\"log\"", "\"message\"", "\"textPayload\"", "{'", NULL};
    static const char *const code[] = {"\nimport ", "\ndef ", "\n#include ", NULL};
    if (starts_with(text, "#!") || starts_with(text, "import ")) {
        return false;
    }
    if (has_cue(text, WATCHDOG_CUES) || has_cue(text, CHECK_CUES) || has_cue(text, LAUNCHER_CUES)) {
        return true;
    }
    return (*text != '{' || has_any(text, collectors)) && !has_any(text, code) &&
           (has_any(text, signs) || has_time_of_day(text) || has_loss(text));
}

static bool recognises(const Source *source) {
    Text text = source_chunk_text(source);
    for (size_t i = 0; i < text.count; i++) {
        text.items[i] = text.items[i] ? text.items[i] : '\n';
    }
    bool found = source_is_text(source) && looks_like_output(text.items + strspn(text.items, " \t\r\n"));
    vec_free(&text);
    return found;
}

bool read_logs(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    if (!apply_overrides(schedule, overrides, error) || !read_log_facts(files, schedule, error)) {
        return false;
    }
    const LogFacts *log_facts = schedule->log_facts;
    if (schedule->settings.world && schedule->settings.world < log_facts->world) {
        return fail(error, "--set", "world=%d is too small: the logs show at least %d ranks", schedule->settings.world,
                    log_facts->world);
    }
    schedule->world = log_facts->world;
    schedule->world_is_stated = log_facts->world_is_stated;
    schedule->recorded = arena_new(&schedule->arena, Recorded, schedule->world);
    for (int rank = 0; rank < schedule->world; rank++) {
        schedule->recorded[rank].path = log_facts->heard_in[rank];
        schedule->hosts = log_facts->hosts[rank] ? log_facts->hosts : schedule->hosts;
    }
    return true;
}

const Format JOB_LOG_FORMAT = {"job logs", FROM_LOGS, recognises, read_logs};
