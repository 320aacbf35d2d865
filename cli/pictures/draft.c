#include "cli/pictures/draft.h"

#include "base/output_file.h"

static ssize_t append(void *text, const char *bytes, size_t length) {
    text_add_bytes(text, bytes, length);
    return (ssize_t)length;
}

void file_draft_open(FileDraft *draft) {
    *draft = (FileDraft){0};
    draft->file = fopencookie(&draft->text, "w", (cookie_io_functions_t){.write = append});
    if (!draft->file) {
        abort(); // Out of memory.
    }
}

void file_draft_close(FileDraft *draft) {
    fclose(draft->file);
    draft->file = NULL;
}

bool file_draft_save(FileDraft *draft, const char *path, Error *error) {
    file_draft_close(draft);
    bool sound = output_file_write(path, &draft->text, error);
    vec_free(&draft->text);
    return sound;
}
