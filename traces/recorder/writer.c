#include "traces/recorder/writer.h"

#include "traces/printer/words.h"

int numbers_take(Numbers *numbers, int call, int uses) {
    size_t number = 0;
    while (number < numbers->uses_left.count && numbers->uses_left.items[number]) {
        number++;
    }
    if (number == numbers->uses_left.count) {
        vec_push(&numbers->uses_left, 0);
    }
    numbers->uses_left.items[number] = uses;
    map_put(&numbers->by_call, call, (int)number);
    return (int)number;
}

int numbers_use(Numbers *numbers, int call) {
    int number = map_get(&numbers->by_call, call);
    if (number != NONE) {
        numbers->uses_left.items[number]--;
    }
    return number;
}

int writer_take_line(ProgramWriter *writer) {
    int item = writer->folder ? folder_line(writer->folder, writer->line.items) : NONE;
    writer->line.count = 0;
    return item;
}

void writer_end_line(ProgramWriter *writer, const Site *site) {
    text_add(&writer->line, "%s", job_place(writer->job, site).text);
    vec_push(&writer->items, writer_take_line(writer));
}

// In whole microseconds.
static Time typical(ProgramWriter *writer, int purpose, const Site *site, Time time) {
    if (writer->job->plain) {
        return 0;
    }
    if (writer->averages && time < SECOND) {
        uint64_t key = hash_mix(hash_mix((uintptr_t)writer->last_site + purpose) + (uintptr_t)site);
        size_t index = map_number(&writer->average_numbers, key);
        if (index == writer->means.count) {
            vec_push(&writer->means, (Average){0});
        }
        Average *mean = &writer->means.items[index];
        if (!writer->folder) {
            *mean = (Average){mean->sum + time, mean->count + 1};
        }
        time = mean->sum / MAX(mean->count, 1);
    }
    return (time + MICROSECOND / 2) / MICROSECOND * MICROSECOND;
}

enum { FOR_HOST, FOR_GPU, FOR_TRANSFER };

void writer_pass_time(ProgramWriter *writer, Time until, const Site *site) {
    Time time = typical(writer, FOR_HOST, site, MAX(until - writer->clock, 0));
    writer->clock = MAX(writer->clock, until);
    writer->last_site = site;
    if (time) {
        text_add(&writer->line, "cpu %s", exact_time(time).text);
        writer_end_line(writer, site);
    }
}

void writer_leave_room_for_gpu(ProgramWriter *writer, const RecordedCall *call) {
    if (call->stream == DEFAULT_STREAM) {
        writer->gpu_room = 1 + vec_push(&writer->items, NONE);
        writer->gpu_idle = 0;
    }
}

void writer_fill_room_for_gpu(ProgramWriter *writer, const RecordedCall *call) {
    if (call->gpu == NONE || !writer->gpu_room) {
        return;
    }
    Time time = typical(writer, FOR_GPU, call->operation.site, MAX(call->gpu - writer->gpu_idle, 0));
    if (time) {
        text_add(&writer->line, "compute %s%s", exact_time(time).text,
                 job_place(writer->job, call->operation.site).text);
        writer->items.items[writer->gpu_room - 1] = writer_take_line(writer);
        writer->gpu_room = 0;
    }
}

// On a GPU, the cost model decides.
void writer_add_transfer_time(ProgramWriter *writer, const RecordedCall *call) {
    const JointCall *meeting = &writer->job->meetings.items[call->meeting];
    if (call->stream == NONE && meeting->issued == meeting->size && meeting->shortest != NONE && !writer->job->plain) {
        Time time = typical(writer, FOR_TRANSFER, call->operation.site, meeting->shortest);
        text_add(&writer->line, " time=%s", exact_time(time).text);
    }
}

void writer_add_stream(ProgramWriter *writer, const RecordedCall *call, bool even_default) {
    if (call->stream != NONE && call->stream != DEFAULT_STREAM) {
        text_add(&writer->line, " stream=side%d", 1 + map_number(&writer->streams, (uint64_t)call->stream));
    } else if (even_default) {
        text_add(&writer->line, " stream=main");
    }
}

void writer_add_group(ProgramWriter *writer, int group) {
    if (group) {
        text_add(&writer->line, " group=%s", writer->job->groups.items[group].name);
    }
}
