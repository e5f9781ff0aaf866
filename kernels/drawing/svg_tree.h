/* The elements of an SVG file as a tree, with the properties that its style sheets give them. Expat
 * parses the XML. */
#pragma once

#include "core/text/text.h"
#include "drawing/sketch.h"

typedef struct SvgElement SvgElement;
struct SvgElement {
    const char *name; /* without the prefix "svg:" */
    unsigned long line;
    SvgElement *parent, *first_child, *last_child, *next_sibling;
    SvgElement *next; /* in the order of the file */
    const char *id;   /* or NULL */
    size_t n_attributes;
    const char *attributes[]; /* a name and a value for each */
};

typedef struct {
    Sketch *sketch; /* for errors */
    SvgElement *root;
    ReticleScratch style_sheet, rules;
    size_t style_sheet_length, n_rules;
} SvgTree;

/* Fills a tree, which the caller clears even after a failure. */
void svg_tree_parse(SvgTree *tree, Sketch *sketch, Text file);
void svg_tree_clear(SvgTree *tree);

/* Returns an attribute's value, which is empty if the element lacks it. */
Text svg_attribute(const SvgElement *element, const char *name);

/* Returns the value of a property, or `otherwise` if the element does not set it. The attribute
 * `style` comes first, then the style sheets, then an attribute with the property's name. */
Text svg_property(const SvgTree *tree, const SvgElement *element, const char *name, Text otherwise);

/* Returns the element with an id, or NULL. */
const SvgElement *svg_find(const SvgTree *tree, Text id);
