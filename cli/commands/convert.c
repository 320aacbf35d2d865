#include "cli/command.h"

const Command CONVERT_COMMAND = {0};
