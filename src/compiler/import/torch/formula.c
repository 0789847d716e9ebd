#include "compiler/import/torch/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/import/words.h"

enum { MAX_DEPTH = 200 };

typedef struct parser {
  const wick_map *symbols;
  const char *next, *unbound;
  int depth;
} parser;

#define BINARY(name, formula)                                                                      \
  static double name(double a, double b) {                                                         \
    return formula;                                                                                \
  }
BINARY(either, a != 0 || b != 0)
BINARY(both, a != 0 && b != 0)
BINARY(equal, a == b)
BINARY(unequal, a != b)
BINARY(at_most, a <= b)
BINARY(at_least, a >= b)
BINARY(below, a < b)
BINARY(above, a > b)
BINARY(sum, a + b)
BINARY(difference, a - b)
BINARY(product, (a * b))
BINARY(quotient, a / b)
BINARY(floor_quotient, floor(a / b))
BINARY(ceil_quotient, ceil(a / b))
BINARY(modulo, a - b * floor(a / b))

static double same(double a) {
  return a;
}

static double negation(double a) {
  return a == 0;
}

/* Where one sign starts another, the longer comes first. */
static const struct {
  const char *sign;
  int precedence;
  double (*apply)(double, double);
} operators[] = {
    {"or ", 1, either}, {"and ", 2, both},         {"==", 3, equal},   {"!=", 3, unequal},
    {"<=", 3, at_most}, {">=", 3, at_least},       {"<", 3, below},    {">", 3, above},
    {"+", 4, sum},      {"-", 4, difference},      {"**", 6, pow},     {"*", 5, product},
    {"%", 5, modulo},   {"//", 5, floor_quotient}, {"/", 5, quotient},
};
enum { NOT_PRECEDENCE = 3, MINUS_PRECEDENCE = 6 };

/* A binary function takes any number of arguments, from the left. */
static const struct function {
  const char *names;
  double (*unary)(double), (*binary)(double, double);
} functions[] = {
    {"Integer Float ToFloat Identity torch.sym_float", same},
    {"floor FloorToInt math.floor", floor},
    {"ceiling CeilToInt math.ceil", ceil},
    {"TruncToInt TruncToFloat math.trunc torch.sym_int", trunc},
    {"RoundToInt round", rint},
    {"Abs abs", fabs},
    {"OpaqueUnaryFn_sqrt math.sqrt", sqrt},
    {"OpaqueUnaryFn_log2", log2},
    {"Not", negation},
    {"Add", .binary = sum},
    {"Mul", .binary = product},
    {"Rational IntTrueDiv FloatTrueDiv", .binary = quotient},
    {"FloorDiv CleanDiv", .binary = floor_quotient},
    {"CeilDiv", .binary = ceil_quotient},
    {"Mod PythonMod", .binary = modulo},
    {"Pow PowByNatural FloatPow", .binary = pow},
    {"Max max torch.sym_max", .binary = fmax},
    {"Min min torch.sym_min", .binary = fmin},
    {"Equality", .binary = equal},
    {"Unequality", .binary = unequal},
    {"LessThan", .binary = at_most},
    {"GreaterThan", .binary = at_least},
    {"StrictLessThan", .binary = below},
    {"StrictGreaterThan", .binary = above},
    {"And", .binary = both},
    {"Or", .binary = either},
};

static double apply(double (*binary)(double, double), double a, double b) {
  return isnan(a) || isnan(b) ? NAN : binary(a, b);
}

static bool peek(parser *p, const char *token) {
  p->next += strspn(p->next, " ");
  return wick_starts_with(p->next, token);
}

static bool accept(parser *p, const char *token) {
  bool found = peek(p, token);
  p->next += found ? strlen(token) : 0;
  return found;
}

static double give_up(parser *p) {
  p->next = "";
  return NAN;
}

static double expression(parser *p, int least_precedence);

static double look_up(parser *p, const char *name, size_t length) {
  const char *key = wick_substring(p->symbols->ctx, name, length);
  const double *value = wick_map_get(p->symbols, key);
  if (!value)
    p->unbound = key;
  return value ? *value : NAN;
}

/* L['Batch']['x'].size()[2] goes by the name l_batch_x_size_2, as its input goes by batch_x. */
static double input_size(parser *p) {
  const char *axis = strstr(p->next, "()["), *end = axis ? strchr(axis, ']') : NULL;
  if (!end)
    return give_up(p);
  wick_text name = {p->symbols->ctx};
  for (const char *c = p->next; c < end; c++)
    if (isalnum((unsigned char)*c) || *c == '_')
      wick_print(&name, "%c", tolower((unsigned char)*c));
    else if (isalnum((unsigned char)c[1]) || c[1] == '_')
      wick_print(&name, "_");
  p->next = end + 1;
  return look_up(p, name.data, name.size);
}

/* The rest of Symbol('s0', integer=True) or Float('0.5', precision=53). */
static double quoted_argument(parser *p, bool is_symbol) {
  const char *text = p->next, *end = strchr(text, ')');
  if (!end)
    return give_up(p);
  p->next = end + 1;
  return is_symbol ? look_up(p, text, strcspn(text, "'")) : strtod(text, NULL);
}

/* The rest of Piecewise(ExprCondPair(value, condition), ...): the first that holds. */
static double piecewise(parser *p) {
  double result = NAN;
  bool decided = false;
  while (accept(p, "ExprCondPair(")) {
    double value = expression(p, 0), condition = accept(p, ",") ? expression(p, 0) : NAN;
    if (!decided && condition != 0)
      result = isnan(condition) ? NAN : value;
    decided |= condition != 0;
    accept(p, ")");
    accept(p, ",");
  }
  return accept(p, ")") ? result : give_up(p);
}

static double call(parser *p, const char *name) {
  if (accept(p, "'"))
    return quoted_argument(p, wick_same(name, "Symbol"));
  if (wick_same(name, "Piecewise"))
    return piecewise(p);
  for (const struct function *f = functions; f < functions + WICK_COUNT(functions); f++) {
    if (!wick_is_among(name, f->names))
      continue;
    double value = expression(p, 0);
    while (f->binary && accept(p, ","))
      value = apply(f->binary, value, expression(p, 0));
    if (!accept(p, ")"))
      break;
    return f->unary && !isnan(value) ? f->unary(value) : value;
  }
  return give_up(p);
}

static double operand(parser *p) {
  if (accept(p, "-"))
    return -expression(p, MINUS_PRECEDENCE);
  if (accept(p, "not "))
    return apply(equal, expression(p, NOT_PRECEDENCE), 0);
  if (accept(p, "true") || accept(p, "True"))
    return 1;
  if (accept(p, "false") || accept(p, "False"))
    return 0;
  if (accept(p, "(")) {
    double value = expression(p, 0);
    return accept(p, ")") ? value : give_up(p);
  }
  const char *start = p->next;
  if (peek(p, "L["))
    return input_size(p);
  if (*start >= '0' && *start <= '9') {
    char *end;
    double value = strtod(start, &end);
    p->next = end;
    return value;
  }
  size_t length = strcspn(start, "(");
  char name[64];
  if (!start[length] || length >= sizeof name)
    return give_up(p);
  snprintf(name, sizeof name, "%.*s", (int)length, start);
  p->next += length + 1;
  return call(p, name);
}

static double expression(parser *p, int least_precedence) {
  if (++p->depth > MAX_DEPTH)
    return give_up(p);
  double value = operand(p);
  for (;;) {
    size_t i = 0;
    while (i < WICK_COUNT(operators) && !peek(p, operators[i].sign))
      i++;
    if (i == WICK_COUNT(operators) || operators[i].precedence < least_precedence)
      break;
    accept(p, operators[i].sign);
    value = apply(operators[i].apply, value, expression(p, operators[i].precedence + 1));
  }
  p->depth--;
  return value;
}

double wick_evaluate_formula(const wick_map *symbols, const char *formula, const char **unbound) {
  parser p = {symbols, formula};
  double value = expression(&p, 0);
  if (unbound)
    *unbound = p.unbound;
  return *p.next ? NAN : value;
}
