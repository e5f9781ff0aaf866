/* What a subcommand of `reticle` declares about itself. The parser, --help, the man page and the
 * bash completion are all made from these declarations, and from the elements that they name. */
#pragma once

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_TOO_FEW = 3,  /* fewer matches or frames than --expect */
    STATUS_REJECTED = 4, /* a part did not pass --inspect */
    STATUS_SIGNAL = 128, /* plus the signal's number */
} Status;

typedef enum {
    OPTION_FLAG,
    OPTION_COUNT,  /* a whole number from 0 */
    OPTION_NUMBER, /* any finite number */
    OPTION_TEXT,
    OPTION_INPUT,  /* the name of a file that is read */
    OPTION_OUTPUT, /* the name of a file that is written */
    OPTION_INPUTS, /* These two keep every value if they are repeated, and the others the last. */
    OPTION_OUTPUTS,
} OptionType;

/* An option that the command reads itself. It hides any property of the same name. */
typedef struct {
    const char *name;
    char letter; /* of the short form, or 0 */
    OptionType type;
    const char *placeholder; /* for the value in the help; NULL for a flag */
    const char *help;
} OwnOption;

/* An element of the command's pipeline. Each writable property that this project gives it is an
 * option, with the property's name, type, range and description. */
typedef struct {
    const char *factory;
    const char *title;   /* the heading of these options in the help */
    const char *omitted; /* the properties that the command sets itself, separated by spaces */
    const char *stop_at; /* this property is omitted too, with the later ones of its class */
} ElementOptions;

typedef struct Options Options;

typedef struct {
    const char *name;
    const char *summary;            /* one line, for the list of commands */
    const char *synopsis;           /* what follows the options; NULL if nothing may */
    const char *description;        /* one paragraph, with no line breaks */
    const char *examples;           /* a command on each line */
    const OwnOption *options;       /* ends with {0}; may be NULL */
    const ElementOptions *elements; /* ends with {0}; may be NULL */
    Status (*run)(const Options *options);
} Command;

extern const Command calibrate_command, train_command, teach_command, match_command, fold_command,
    scan_command, info_command;
