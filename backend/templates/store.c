// ---- The store: parts of models, kept by hash so that they cross a slow link once. ----
//
// An entry is the part and then its CRC-32. Whatever fails here only costs another transfer.

static const char* store_folder(void) {
  if (getenv("ASSAY_STORE")) return getenv("ASSAY_STORE");
  return text("%s/.cache/assay/store", getenv("HOME") ? getenv("HOME") : ".");
}

static uint64_t store_limit(void) {
  const char* megabytes = getenv("ASSAY_STORE_MB");
  return (uint64_t)(megabytes ? strtoull(megabytes, NULL, 10) : 1024) << 20;
}

static int starts_with_hash(const char* name) { return strspn(name, "0123456789abcdef") == 32; }
static int is_hash(const char* name) { return starts_with_hash(name) && name[32] == 0; }

static uint32_t checksum(const uint8_t* data, size_t size) {
  uint32_t table[256];
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit)
      table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0xedb88320;
  }
  uint32_t sum = 0xffffffff;
  for (size_t i = 0; i < size; ++i) sum = sum >> 8 ^ table[(sum ^ data[i]) & 255];
  return ~sum;
}

static int store_get(const char* hash, void* to, size_t size) {
  FILE* file = is_hash(hash) ? fopen(text("%s/%s", store_folder(), hash), "rb") : NULL;
  if (!file) return 0;
  uint32_t sum = 0;
  const int is_sound =
      fread(to, 1, size, file) == size && fread(&sum, 4, 1, file) == 1 && sum == checksum(to, size);
  if (is_sound) futimens(fileno(file), NULL);
  fclose(file);
  return is_sound;
}

/// Removes the entries that were used longest ago, until `size` more fits the limit and leaves half
/// of the space that would be free without the store.
static int make_room(const char* folder, uint64_t size) {
  while (1) {
    struct statvfs disk;
    DIR* listing = statvfs(folder, &disk) == 0 ? opendir(folder) : NULL;
    if (!listing) return 0;
    uint64_t total = 0;
    double oldest_time = 0;
    char oldest[64] = "";
    for (const struct dirent* entry; (entry = readdir(listing)) != NULL;) {
      struct stat facts;
      if (!starts_with_hash(entry->d_name) || strlen(entry->d_name) >= sizeof oldest) continue;
      if (fstatat(dirfd(listing), entry->d_name, &facts, 0) != 0) continue;
      const double used = (double)facts.st_mtim.tv_sec + 1e-9 * (double)facts.st_mtim.tv_nsec;
      total += (uint64_t)facts.st_size;
      if (*oldest && used >= oldest_time) continue;
      oldest_time = used;
      strcpy(oldest, entry->d_name);
    }
    closedir(listing);
    const uint64_t half = (total + (uint64_t)disk.f_bavail * disk.f_frsize) / 2;
    const uint64_t room = half < store_limit() ? half : store_limit();
    if (total + size <= room) return 1;
    if (size > room || unlink(text("%s/%s", folder, oldest)) != 0) return 0;
  }
}

static void store_put(const char* hash, const void* data, size_t size) {
  if (!is_hash(hash)) return;
  const char* folder = store_folder();
  char* path = text("%s/%s", folder, hash);
  for (char* slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
    *slash = 0;
    mkdir(path, 0700);
  }
  const char* temporary = text("%s.%ld", path, (long)getpid());
  FILE* file = make_room(folder, (uint64_t)size + 4) ? fopen(temporary, "wb") : NULL;
  if (!file) return;
  const uint32_t sum = checksum(data, size);
  const int is_written = fwrite(data, 1, size, file) == size && fwrite(&sum, 4, 1, file) == 1;
  if (fclose(file) != 0 || !is_written || rename(temporary, path) != 0) unlink(temporary);
}
