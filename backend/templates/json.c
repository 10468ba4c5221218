// ---- JSON, read where it lies. A value is a pointer to its first character, or NULL. ----

static const char* skip_space(const char* at) { return at + strspn(at, " \t\r\n"); }

static const char* skip_value(const char* at) {
  if (*at != '"' && *at != '[' && *at != '{') return at + strcspn(at, ",]} \t\r\n");
  for (int depth = 0, in_string = 0; *at; ++at) {
    if (in_string && *at == '\\' && at[1]) {
      ++at;
    } else if (*at == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
    if (depth == 0 && !in_string) return at + 1;
  }
  return at;
}

/// Of an array's items, or of an object's keys and values in turn.
static const char* json_first(const char* container) {
  if (!container || (*container != '[' && *container != '{')) return NULL;
  const char* at = skip_space(container + 1);
  return *at == ']' || *at == '}' ? NULL : at;
}

static const char* json_next(const char* value) {
  const char* at = value ? skip_space(skip_value(value)) : "";
  return *at == ',' || *at == ':' ? skip_space(at + 1) : NULL;
}

static size_t json_count(const char* array) {
  size_t count = 0;
  for (const char* item = json_first(array); item; item = json_next(item)) ++count;
  return count;
}

static int json_is(const char* value, const char* word) {
  const size_t length = strlen(word);
  return value && *value == '"' && strncmp(value + 1, word, length) == 0 &&
         value[length + 1] == '"';
}

static const char* json_get(const char* object, const char* key) {
  for (const char* at = json_first(object); at; at = json_next(json_next(at))) {
    if (json_is(at, key)) return json_next(at);
  }
  return NULL;
}

static size_t json_size(const char* value) { return value ? (size_t)strtoull(value, NULL, 10) : 0; }

/// The host sends UTF-8 as it is, and \u only for control characters.
static const char* json_text(const char* value) {
  if (!value || *value != '"') return "";
  const char* end = skip_value(value) - 1;
  char* result = scratch((size_t)(end - value) + 1);
  char* to = result;
  for (const char* at = value + 1; at < end; ++at) {
    const char* letters = "bfnrt";
    if (*at != '\\') {
      *to++ = *at;
    } else if (*++at == 'u' && end - at > 4) {
      *to++ = (char)strtol(text("%.4s", at + 1), NULL, 16);
      at += 4;
    } else {
      *to++ = strchr(letters, *at) ? "\b\f\n\r\t"[strchr(letters, *at) - letters] : *at;
    }
  }
  return result;
}

/// With its quotes.
static const char* json_quote(const char* words) {
  char* result = scratch(6 * strlen(words) + 3);
  char* to = result;
  *to++ = '"';
  for (const unsigned char* at = (const unsigned char*)words; *at; ++at) {
    to += sprintf(to, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
  }
  *to = '"';
  return result;
}
