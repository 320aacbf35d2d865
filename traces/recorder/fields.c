#include "traces/recorder/log_reader.h"

bool take_bounded(RecordingReader *reader, RecordKey key, int64_t most, int64_t *number) {
    *number = record_number(reader->record, key, NONE);
    return *number >= 0 && *number <= most
               ? true
               : fail_at(reader->error, &reader->record->site, "\"%s\" should be a number from 0 to %lld",
                         key_name(key), (long long)most);
}

bool has_field(const RecordingReader *reader, RecordKey key) {
    return reader->record->of[key].numbers.count > 0;
}

bool take_reference(RecordingReader *reader, RecordKey key, const Map *known, int *index) {
    *index = has_field(reader, key) ? map_get(known, (uint64_t)record_number(reader->record, key, NONE)) : NONE;
    return *index != NONE
               ? true
               : fail_at(reader->error, &reader->record->site,
                         "\"%s\" should name an earlier record; lines are missing or damaged", key_name(key));
}

bool take_optional_reference(RecordingReader *reader, RecordKey key, const Map *known, int *index) {
    *index = NONE;
    return !has_field(reader, key) || take_reference(reader, key, known, index);
}

void define_id(RecordingReader *reader, Map *known, size_t index) {
    map_put(known, (uint64_t)record_number(reader->record, RECORD_KEY_ID, NONE), (int)index);
}

const char *kept_text(RecordingReader *reader, RecordKey key) {
    const char *text = record_text(reader->record, key);
    return text ? intern_string(reader->interner, text) : NULL;
}

bool take_moment(RecordingReader *reader, Time *time) {
    bool sound = take_bounded(reader, RECORD_KEY_T, TIME_MAX, time);
    reader->log->last_record = MAX(reader->log->last_record, *time);
    return sound;
}
