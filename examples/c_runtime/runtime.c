/* A small runtime for `mapkit conformance --backend exec:./runtime`.
 *
 * It has mutable hash tables from int64 to int64, float32 or float64. Each request is one line of
 * JSON on standard input, and each answer one on standard output. docs/backends.md has the protocol.
 */

#define _POSIX_C_SOURCE 200809L /* for getline */

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#include "json.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef enum { INT64, FLOAT32, FLOAT64, OTHER } DType;
static const char *const DTYPE_NAMES[] = {"int64", "float32", "float64"};

typedef union { int64_t integer; double real; } Value;
typedef struct { int64_t key; Value value; bool is_used; } Slot;
typedef struct { DType dtype; size_t size, capacity; Slot *slots; } Table;

static Table *tables; /* a handle is a position here */
static size_t table_count;

/* The hash table */

static Slot *slot_of(const Table *table, int64_t key) {
    size_t position = ((uint64_t)key * 0x9E3779B97F4A7C15u >> 32) % table->capacity;
    while (table->slots[position].is_used && table->slots[position].key != key)
        position = (position + 1) % table->capacity;
    return &table->slots[position];
}

static Table new_table(DType dtype, size_t capacity) {
    return (Table){dtype, 0, capacity, checked(calloc(capacity, sizeof(Slot)))};
}

static void put(Table *table, int64_t key, Value value) {
    if (2 * table->size >= table->capacity) {
        Table larger = new_table(table->dtype, 2 * table->capacity);
        for (Slot *slot = table->slots; slot < table->slots + table->capacity; slot++)
            if (slot->is_used) put(&larger, slot->key, slot->value);
        free(table->slots);
        *table = larger;
    }
    Slot *slot = slot_of(table, key);
    table->size += !slot->is_used;
    *slot = (Slot){key, value, true};
}

/* Tensors, in the encoding of docs/cases.md */

static DType dtype_named(const char *name) {
    DType dtype = INT64;
    while (dtype < OTHER && strcmp(name, DTYPE_NAMES[dtype])) dtype++;
    return dtype;
}

static const Json *tensor_of(const Json *arguments, const char *name) {
    return json_get(json_get(arguments, name), "tensor");
}

static DType dtype_of(const Json *tensor) { return dtype_named(json_text(tensor, "dtype")); }
static const Json *sizes_of(const Json *tensor) { return json_get(tensor, "shape")->first; }
static const Json *items_of(const Json *tensor) { return json_get(tensor, "data")->first; }

static bool have_one_shape(const Json *first, const Json *second) {
    const Json *a = sizes_of(first), *b = sizes_of(second);
    for (; a && b && !strcmp(a->text, b->text); a = a->next) b = b->next;
    return !a && !b;
}

/* A large integer, "nan" and "inf" come as strings, whose text reads the same way. */
static Value read_item(const Json *item, DType dtype) {
    if (dtype == INT64) return (Value){.integer = strtoll(item->text, NULL, 10)};
    return (Value){.real = strtod(item->text, NULL)};
}

static void write_item(Value value, DType dtype) {
    if (dtype == INT64) printf("\"%" PRId64 "\"", value.integer);
    else if (isnan(value.real)) printf("\"nan\"");
    else if (isinf(value.real)) printf(value.real < 0 ? "\"-inf\"" : "\"inf\"");
    else printf("%.17g", value.real);
}

/* Answers. Each function writes the members that follow the answer's id. */

static void refuse(const char *message) {
    printf("\"error\": {\"class\": \"InvalidArgumentError\", \"message\": \"%s\"}", message);
}

static void decline(const char *reason) { printf("\"unsupported\": \"%s\"", reason); }

/* The table that a call names. If there is none, this answers with the error and gives NULL. */
static Table *table_of(const Json *arguments) {
    const Json *handle = json_get(json_get(arguments, "table_handle"), "handle");
    if (handle) return &tables[strtoul(handle->text, NULL, 10)];
    refuse("table_handle must be one table");
    return NULL;
}

/* The ops */

static void create(const Json *arguments) {
    const char *values = json_text(json_get(arguments, "value_dtype"), "dtype");
    const char *keys = json_text(json_get(arguments, "key_dtype"), "dtype");
    if (dtype_named(keys) != INT64 || dtype_named(values) == OTHER) {
        decline("a table has no keys or values of this dtype");
        return;
    }
    tables = checked(realloc(tables, (table_count + 1) * sizeof *tables));
    tables[table_count] = new_table(dtype_named(values), 8);
    printf("\"outputs\": [{\"handle\": %zu}]", table_count++);
}

static void insert(const Json *arguments) {
    const Json *keys = tensor_of(arguments, "keys"), *values = tensor_of(arguments, "values");
    Table *table = table_of(arguments);
    if (!table) return;
    if (dtype_of(keys) != INT64 || dtype_of(values) != table->dtype) {
        refuse("keys and values must have the table's dtypes");
    } else if (!have_one_shape(keys, values)) {
        refuse("keys and values must have one shape");
    } else {
        const Json *value = items_of(values);
        for (const Json *key = items_of(keys); key; key = key->next, value = value->next)
            put(table, read_item(key, INT64).integer, read_item(value, table->dtype));
        printf("\"outputs\": []");
    }
}

static void write_found(const Table *table, const Json *keys, const Json *defaults) {
    const Json *fallback = items_of(defaults);
    printf("\"outputs\": [{\"tensor\": {\"dtype\": \"%s\", \"shape\": [", DTYPE_NAMES[table->dtype]);
    for (const Json *size = sizes_of(keys); size; size = size->next)
        printf("%s%s", size->text, size->next ? ", " : "");
    printf("], \"data\": [");
    for (const Json *key = items_of(keys); key; key = key->next) {
        const Slot *slot = slot_of(table, read_item(key, INT64).integer);
        write_item(slot->is_used ? slot->value : read_item(fallback, table->dtype), table->dtype);
        if (key->next) printf(", ");
        if (sizes_of(defaults)) fallback = fallback->next;
    }
    printf("]}}]");
}

static void find(const Json *arguments) {
    const Json *keys = tensor_of(arguments, "keys");
    const Json *defaults = tensor_of(arguments, "default_value");
    const Table *table = table_of(arguments);
    if (!table) return;
    if (dtype_of(keys) != INT64 || dtype_of(defaults) != table->dtype)
        refuse("keys and default_value must have the table's dtypes");
    else if (sizes_of(defaults) && !have_one_shape(keys, defaults))
        refuse("default_value must be a scalar, or have the shape of keys");
    else
        write_found(table, keys, defaults);
}

static void size(const Json *arguments) {
    const Table *table = table_of(arguments);
    if (!table) return;
    printf("\"outputs\": [{\"tensor\": {\"dtype\": \"int64\", \"shape\": [], \"data\": [%zu]}}]",
           table->size);
}

static const struct { const char *name; void (*run)(const Json *arguments); } OPS[] = {
    {"AnonymousMutableHashTable", create},
    {"LookupTableInsertV2", insert},
    {"LookupTableFindV2", find},
    {"LookupTableSizeV2", size},
};

/* The protocol */

static void answer(const Json *request) {
    if (!strcmp(json_text(request, "request"), "hello")) {
        printf("\"version\": \"1.0\", \"ops\": [");
        for (size_t n = 0; n < COUNT(OPS); n++) printf("%s\"%s\"", n ? ", " : "", OPS[n].name);
        printf("]");
        return;
    }
    for (size_t n = 0; n < COUNT(OPS); n++) {
        if (!strcmp(json_text(request, "op"), OPS[n].name)) {
            OPS[n].run(json_get(request, "arguments"));
            return;
        }
    }
    decline("there is no such op");
}

int main(void) {
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0) {
        Json *request = json_parse(line);
        printf("{\"id\": %s, ", json_text(request, "id"));
        answer(request);
        printf("}\n");
        fflush(stdout); /* the harness waits for this line */
        json_free(request);
    }
    while (table_count) free(tables[--table_count].slots);
    free(tables);
    free(line);
    return 0;
}
