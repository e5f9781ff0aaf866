/* The subcommands, and their exit codes. */
#pragma once

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_TOO_FEW = 3,
    STATUS_SIGNAL = 128, /* plus the signal's number */
} Status;

/* Each takes the arguments from its own name on. */
Status command_train(char **arguments);
Status command_match(char **arguments);
Status command_fold(char **arguments);
Status command_info(char **arguments);
