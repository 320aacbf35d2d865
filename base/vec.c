#include "base/vec.h"

int compare_ints(const void *a, const void *b) {
    return ORDER(*(const int *)a, *(const int *)b);
}

int compare_int64s(const void *a, const void *b) {
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t median_of(Int64Vec *values) {
    if (!values->count) {
        return 0;
    }
    vec_sort(values, compare_int64s);
    int64_t low = values->items[(values->count - 1) / 2];
    return low + (values->items[values->count / 2] - low) / 2;
}
