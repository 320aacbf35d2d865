// Kineto profiles: a Chrome trace for each rank, as torch.profiler writes them.
#include "traces/json.h"
#include "traces/profiles/profiles.h"

static bool recognises(const Source *source) {
    if (json_opening(source) == '[') {
        return source_chunk_has(source, "\"ph\"") && source_chunk_has(source, "\"ts\"");
    }
    return json_opening(source) == '{' &&
           (source_chunk_has(source, "\"traceEvents\"") || source_chunk_has(source, "\"distributedInfo\"") ||
            source_chunk_has(source, "\"deviceProperties\""));
}

static bool read_trace(InputFile *file, Interner *interner, Timelines *timelines, Error *error) {
    Source *source = input_open(file, error);
    bool sound = source && read_events(source, interner, timelines, error);
    source_close(source);
    return sound;
}

static bool read_traces(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    return read_profiles(&(ProfileReader){.read = read_trace}, files, overrides, schedule, error);
}

const Format KINETO_FORMAT = {"profiles", FROM_PROFILES, recognises, read_traces};
