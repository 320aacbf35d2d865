#include "base/progress.h"

#include <time.h>
#include <unistd.h>

static const char ERASE_LINE[] = "\r\033[K";

static Time clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

ProgressLine progress_on(FILE *file) {
    return (ProgressLine){.terminal = isatty(fileno(file)) ? file : NULL,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .next = clock_now() + SECOND};
}

void progress_show(ProgressLine *line, const char *format, ...) {
    if (!line || !line->terminal) {
        return;
    }
    pthread_mutex_lock(&line->lock);
    Time now = clock_now();
    if (now >= line->next) {
        va_list arguments;
        va_start(arguments, format);
        fputs(ERASE_LINE, line->terminal);
        vfprintf(line->terminal, format, arguments);
        fflush(line->terminal);
        va_end(arguments);
        line->next = now + SECOND / 5;
        line->shown = true;
    }
    pthread_mutex_unlock(&line->lock);
}

void progress_clear(ProgressLine *line) {
    if (line && line->shown) {
        fputs(ERASE_LINE, line->terminal);
        line->shown = false;
    }
}
