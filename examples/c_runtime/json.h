/* Reads one line of JSON into a tree. The harness sends only valid JSON, in ASCII. */

#ifndef JSON_H
#define JSON_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Json {
    const char *key;     /* its name, if it is a member of an object */
    const char *text;    /* a string without its quotes, a number or a word; NULL for the others */
    struct Json *first;  /* the first item of an array, or the first member of an object */
    struct Json *next;   /* the item or member after this one */
    char *text_end;
} Json;

static void *checked(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

/* Moves *at past one value. Escapes stay as they are: no name or number has one. */
static Json *json_value(char **at) {
    Json *value = checked(calloc(1, sizeof *value));
    *at += strspn(*at, " ,:");
    if (**at == '"') {
        value->text = ++*at;
        while (**at && **at != '"') *at += **at == '\\' && (*at)[1] ? 2 : 1;
        if (**at) *(*at)++ = '\0';
    } else if (**at == '[' || **at == '{') {
        int is_object = *(*at)++ == '{';
        for (Json **link = &value->first; **at && !strchr("]}", **at); link = &(*link)->next) {
            Json *key = is_object ? json_value(at) : NULL;
            *link = json_value(at);
            (*link)->key = key ? key->text : NULL;
            free(key);
        }
        if (**at) ++*at;
    } else {
        value->text = *at;
        value->text_end = *at += strcspn(*at, ",]}");
    }
    return value;
}

/* A number ends at a comma or a bracket, which the parser had to see before it is overwritten. */
static void json_end_texts(Json *value) {
    for (; value; value = value->next) {
        if (value->text_end) *value->text_end = '\0';
        json_end_texts(value->first);
    }
}

/* The tree points into `line`, which it changes. */
static Json *json_parse(char *line) {
    Json *value = json_value(&line);
    json_end_texts(value);
    return value;
}

static void json_free(Json *value) {
    while (value) {
        Json *next = value->next;
        json_free(value->first);
        free(value);
        value = next;
    }
}

/* The member of that name, or NULL. `object` may be NULL too. */
static const Json *json_get(const Json *object, const char *key) {
    for (const Json *member = object ? object->first : NULL; member; member = member->next)
        if (member->key && !strcmp(member->key, key)) return member;
    return NULL;
}

static const char *json_text(const Json *object, const char *key) {
    const Json *member = json_get(object, key);
    return member && member->text ? member->text : "";
}

#endif
