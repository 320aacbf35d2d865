#include "models/date.h"

#include <time.h>

#include "base/map.h"

Date date_of_day(int year, int month, int day) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (month < 1 || month > 12 || day < 1 || day > 31) {
        return NONE;
    }
    return (Date)year * DATE_YEAR + (Date)(days_before[month - 1] + day) * DATE_DAY;
}

Date date_of_time(Time time) {
    time_t seconds = (time_t)(time / SECOND);
    struct tm parts;
    if (seconds < DATE_YEAR || !gmtime_r(&seconds, &parts)) {
        return NONE;
    }
    return date_of_day(parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday) + seconds % DATE_DAY;
}

int64_t date_lead(Date a, Date b) {
    if (a == NONE || b == NONE) {
        return 0;
    }
    if (MIN(a, b) / DATE_YEAR > 1) {
        return a - b;
    }
    int64_t lead = (a - b) % DATE_YEAR;
    return lead > DATE_YEAR / 2 ? lead - DATE_YEAR : lead < -DATE_YEAR / 2 ? lead + DATE_YEAR : lead;
}
