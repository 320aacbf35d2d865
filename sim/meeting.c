#include "sim/meeting.h"

#include <string.h>

Meeting *sequence_next(Sequence *sequence, int member, bool create) {
    int64_t number = sequence->arrivals[member]++;
    size_t index = (size_t)(number - sequence->first_kept);
    if (index < sequence->meetings.count) {
        return sequence->meetings.items[index];
    }
    if (!create || index > sequence->meetings.count) {
        return NULL;
    }
    Meeting *meeting = memory_zeroed(1, sizeof(Meeting) + sequence->size * sizeof(Seat));
    meeting->sequence = sequence;
    meeting->number = number;
    vec_push(&sequence->meetings, meeting);
    return meeting;
}

void meeting_close(Meeting *meeting) {
    Sequence *sequence = meeting->sequence;
    Meeting **kept = sequence->meetings.items;
    kept[meeting->number - sequence->first_kept] = NULL;
    free(meeting);
    while (sequence->closed_count < sequence->meetings.count && !kept[sequence->closed_count]) {
        sequence->closed_count++;
    }
    if (sequence->closed_count * 2 >= sequence->meetings.count) {
        sequence->meetings.count -= sequence->closed_count;
        memmove(kept, kept + sequence->closed_count, sequence->meetings.count * sizeof(Meeting *));
        sequence->first_kept += (int64_t)sequence->closed_count;
        sequence->closed_count = 0;
    }
}

void sequence_free(Sequence *sequence) {
    vec_each (meeting, &sequence->meetings) {
        free(*meeting);
    }
    vec_free(&sequence->meetings);
}
