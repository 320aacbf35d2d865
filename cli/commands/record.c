#include "cli/command.h"

const Command RECORD_COMMAND = {0};
