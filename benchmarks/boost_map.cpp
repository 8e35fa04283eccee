// Boost's unordered_flat_map behind a C interface, for benchmarks/boost.py.
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>

using Map = boost::unordered_flat_map<int64_t, int64_t>;

extern "C" Map *build(const int64_t *keys, const int64_t *values, size_t count) {
    Map *map = new Map();
    map->reserve(count);
    for (size_t i = 0; i < count; i++)
        map->emplace(keys[i], values[i]);
    return map;
}

extern "C" void find(const Map *map, const int64_t *keys, size_t count, int64_t missing,
                     int64_t *out) {
    for (size_t i = 0; i < count; i++) {
        auto found = map->find(keys[i]);
        out[i] = found == map->end() ? missing : found->second;
    }
}

extern "C" void destroy(Map *map) { delete map; }
