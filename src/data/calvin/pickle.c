// A pickle is a program for a stack machine. These are its instructions that build data.
#include "data/calvin/pickle.h"

#include <string.h>

// Enough for 80,000 of CALVIN's annotations or more. A step makes at most one value.
enum { MAX_STEPS = 1 << 22, VALUES_IN_BLOCK = 1024 };

// clang-format off
enum {
    PROTO = 0x80, FRAME = 0x95, STOP = '.', MARK = '(',
    NONE = 'N', NEWTRUE = 0x88, NEWFALSE = 0x89, BINFLOAT = 'G',
    BININT1 = 'K', BININT2 = 'M', BININT = 'J', LONG1 = 0x8a,
    SHORT_BINUNICODE = 0x8c, BINUNICODE = 'X', SHORT_BINBYTES = 'C', BINBYTES = 'B', BYTEARRAY8 = 0x96,
    EMPTY_TUPLE = ')', TUPLE1 = 0x85, TUPLE2 = 0x86, TUPLE3 = 0x87, TUPLE = 't',
    EMPTY_LIST = ']', APPEND = 'a', APPENDS = 'e', EMPTY_DICT = '}', SETITEM = 's', SETITEMS = 'u',
    BINPUT = 'q', LONG_BINPUT = 'r', MEMOIZE = 0x94, BINGET = 'h', LONG_BINGET = 'j',
    GLOBAL = 'c', STACK_GLOBAL = 0x93, REDUCE = 'R', BUILD = 'b',
};

// The size of the number that follows an instruction.
static const uint8_t operand_sizes[256] = {
    [PROTO] = 1, [FRAME] = 8, [BINFLOAT] = 8, [BININT1] = 1, [BININT2] = 2, [BININT] = 4, [LONG1] = 1,
    [SHORT_BINUNICODE] = 1, [BINUNICODE] = 4, [SHORT_BINBYTES] = 1, [BINBYTES] = 4, [BYTEARRAY8] = 8,
    [BINPUT] = 1, [LONG_BINPUT] = 4, [BINGET] = 1, [LONG_BINGET] = 4,
};
// clang-format on

typedef struct {
    Arena *arena;
    tops_error *error;
    Bytes rest;
    int64_t budget; // for bytes that have to be decoded
    Values stack, memo;
    int mark_count;
    int64_t marks[MAX_NESTING]; // heights of the stack
    Value *block;               // where the next values go
    int block_room;
} Machine;

static tops_status fail_damaged(const Machine *machine) {
    return FAIL(machine->error, TOPS_ERROR_DATA, "its pickle is truncated or damaged");
}

static tops_status take(Machine *machine, uint64_t size, Bytes *bytes) {
    Bytes rest = machine->rest;
    if (size > (uint64_t)rest.size)
        return fail_damaged(machine);
    *bytes = (Bytes){rest.data, (int64_t)size};
    machine->rest = (Bytes){(const char *)rest.data + size, rest.size - bytes->size};
    return TOPS_OK;
}

static tops_status take_line(Machine *machine, Bytes *line) {
    const char *start = machine->rest.data, *end = memchr(start, '\n', machine->rest.size);
    TRY(take(machine, end ? (uint64_t)(end + 1 - start) : UINT64_MAX, line));
    line->size--;
    return TOPS_OK;
}

static tops_status append(Machine *machine, Values *list, Value *const *items, int64_t count) {
    if (list->count + count > list->capacity) {
        int64_t capacity = 2 * list->count + count;
        Value **larger = NEW(machine->arena, Value *, capacity);
        TRY(arena_check(machine->arena, machine->error));
        for (int64_t i = 0; i < list->count; i++)
            larger[i] = list->items[i];
        *list = (Values){list->count, capacity, larger};
    }
    for (int64_t i = 0; i < count; i++)
        list->items[list->count++] = items[i];
    return TOPS_OK;
}

static tops_status push(Machine *machine, Value value) {
    if (machine->block_room == 0) {
        machine->block = NEW(machine->arena, Value, VALUES_IN_BLOCK);
        machine->block_room = VALUES_IN_BLOCK;
        TRY(arena_check(machine->arena, machine->error));
    }
    Value *kept = &machine->block[--machine->block_room];
    *kept = value;
    return append(machine, &machine->stack, &kept, 1);
}

// Points to the top `count` values, if so many lie above the latest mark.
static tops_status peek(Machine *machine, int64_t count, Value ***top) {
    int64_t bottom = machine->mark_count > 0 ? machine->marks[machine->mark_count - 1] : 0;
    if (machine->stack.count - count < bottom)
        return fail_damaged(machine);
    *top = machine->stack.items + machine->stack.count - count;
    return TOPS_OK;
}

// They stay in place until the next push.
static tops_status pop(Machine *machine, int64_t count, Value ***top) {
    TRY(peek(machine, count, top));
    machine->stack.count -= count;
    return TOPS_OK;
}

static tops_status set_mark(Machine *machine) {
    if (machine->mark_count == MAX_NESTING)
        return FAIL(machine->error, TOPS_ERROR_UNSUPPORTED, "its pickle nests over %d deep",
                    MAX_NESTING);
    machine->marks[machine->mark_count++] = machine->stack.count;
    return TOPS_OK;
}

// Drops the latest mark, and counts the values above it. Without one, there are too many.
static int64_t close_mark(Machine *machine) {
    return machine->stack.count -
           (machine->mark_count > 0 ? machine->marks[--machine->mark_count] : -1);
}

static tops_status push_integer(Machine *machine, int64_t integer) {
    return push(machine, (Value){.kind = VALUE_INTEGER, .integer = integer});
}

static tops_status push_long(Machine *machine, uint64_t size) {
    Bytes digits;
    TRY(take(machine, size, &digits));
    if (size == 0 || size > sizeof(int64_t))
        return push(machine, (Value){.kind = VALUE_OTHER});
    int spare = 64 - 8 * (int)size; // bits that take the sign
    return push_integer(machine,
                        (int64_t)(load_bits(digits.data, (int)size, false) << spare) >> spare);
}

static tops_status push_bytes(Machine *machine, ValueKind kind, uint64_t size) {
    Value value = {.kind = kind};
    TRY(take(machine, size, &value.bytes));
    return push(machine, value);
}

static tops_status push_tuple(Machine *machine, int64_t count) {
    Value **items, tuple = {.kind = VALUE_LIST, .list = {0}};
    TRY(pop(machine, count, &items));
    TRY(append(machine, &tuple.list, items, count));
    return push(machine, tuple);
}

static tops_status extend(Machine *machine, ValueKind kind, int64_t count) {
    Value **items, **container;
    TRY(pop(machine, count, &items));
    TRY(peek(machine, 1, &container));
    if ((*container)->kind != kind || (kind == VALUE_DICT && count % 2 != 0))
        return fail_damaged(machine);
    return append(machine, &(*container)->list, items, count);
}

// Python numbers what it memoises in order.
static tops_status memoise(Machine *machine, uint64_t index) {
    Value **top;
    TRY(peek(machine, 1, &top));
    return index == (uint64_t)machine->memo.count ? append(machine, &machine->memo, top, 1)
                                                  : fail_damaged(machine);
}

static tops_status recall(Machine *machine, uint64_t index) {
    return index < (uint64_t)machine->memo.count
               ? append(machine, &machine->stack, &machine->memo.items[index], 1)
               : fail_damaged(machine);
}

static tops_status push_maker(Machine *machine, bool names_are_on_stack) {
    Bytes module, name;
    if (names_are_on_stack) {
        Value **names;
        TRY(pop(machine, 2, &names));
        if (names[0]->kind != VALUE_TEXT || names[1]->kind != VALUE_TEXT)
            return fail_damaged(machine);
        module = names[0]->bytes;
        name = names[1]->bytes;
    } else {
        TRY(take_line(machine, &module));
        TRY(take_line(machine, &name));
    }
    Value maker;
    TRY(value_find_maker(module, name, &maker, machine->error));
    return push(machine, maker);
}

static tops_status push_made(Machine *machine) {
    Value **call, made;
    TRY(pop(machine, 2, &call));
    TRY(value_make(machine->arena, &machine->budget, call[0], call[1], &made, machine->error));
    return push(machine, made);
}

static tops_status set_state(Machine *machine) {
    Value **state, **value;
    TRY(pop(machine, 1, &state));
    TRY(peek(machine, 1, &value));
    return value_set_state(*value, *state, machine->error);
}

static tops_status step(Machine *machine, uint8_t instruction, uint64_t operand) {
    switch (instruction) {
        // clang-format off
    case PROTO: case FRAME: return TOPS_OK;
    case MARK: return set_mark(machine);
    case NONE: case BINFLOAT: return push(machine, (Value){.kind = VALUE_OTHER});
    case NEWTRUE: case NEWFALSE: return push_integer(machine, instruction == NEWTRUE);
    case BININT1: case BININT2: case BININT: return push_integer(machine, (int32_t)operand);
    case LONG1: return push_long(machine, operand);
    case SHORT_BINUNICODE: case BINUNICODE: return push_bytes(machine, VALUE_TEXT, operand);
    case SHORT_BINBYTES: case BINBYTES:
    case BYTEARRAY8: return push_bytes(machine, VALUE_BYTES, operand);
    case EMPTY_TUPLE: case EMPTY_LIST: return push_tuple(machine, 0);
    case TUPLE1: case TUPLE2: case TUPLE3: return push_tuple(machine, instruction - TUPLE1 + 1);
    case TUPLE: return push_tuple(machine, close_mark(machine));
    case APPEND: return extend(machine, VALUE_LIST, 1);
    case APPENDS: return extend(machine, VALUE_LIST, close_mark(machine));
    case EMPTY_DICT: return push(machine, (Value){.kind = VALUE_DICT, .list = {0}});
    case SETITEM: return extend(machine, VALUE_DICT, 2);
    case SETITEMS: return extend(machine, VALUE_DICT, close_mark(machine));
    case BINPUT: case LONG_BINPUT: return memoise(machine, operand);
    case MEMOIZE: return memoise(machine, machine->memo.count);
    case BINGET: case LONG_BINGET: return recall(machine, operand);
    case GLOBAL: case STACK_GLOBAL: return push_maker(machine, instruction == STACK_GLOBAL);
    case REDUCE: return push_made(machine);
    case BUILD: return set_state(machine);
        // clang-format on
    default:
        return FAIL(machine->error, TOPS_ERROR_DATA,
                    "its pickle is damaged, or holds more than plain data (instruction 0x%02x)",
                    instruction);
    }
}

tops_status pickle_parse(Arena *arena, Bytes pickle, const Value **root, tops_error *error) {
    Machine machine = {.arena = arena, .error = error, .rest = pickle, .budget = pickle.size};
    machine.stack.items = NEW(arena, Value *, 0);
    TRY(arena_check(arena, error));
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        Bytes code, operand;
        TRY(take(&machine, 1, &code));
        uint8_t instruction = *(const uint8_t *)code.data;
        if (instruction == STOP) {
            Value **top;
            TRY(pop(&machine, 1, &top));
            *root = *top;
            return TOPS_OK;
        }
        TRY(take(&machine, operand_sizes[instruction], &operand));
        TRY(step(&machine, instruction, load_bits(operand.data, (int)operand.size, false)));
    }
    return FAIL(error, TOPS_ERROR_UNSUPPORTED, "its pickle has over %d instructions", MAX_STEPS);
}
