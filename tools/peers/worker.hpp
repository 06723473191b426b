// What the workers for llama.cpp and ik_llama.cpp share: the protocol, and how a request becomes passes.
//
// Usage: WORKER MODEL SETTINGS, where the settings are a JSON object.

#pragma once

#include <chrono>
#include <cstdint>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

using Clock = std::chrono::steady_clock;
using Tokens = std::vector<int32_t>;
using nlohmann::json;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

// The prefix is computed once, and shared between sequences in one KV cache.
template <typename Engine>
json answer(Engine &engine, const json &request) {
    const auto prefix = request.at("prefix").get<Tokens>();
    const auto suffixes = request.at("suffixes").get<std::vector<Tokens>>();
    const auto labels = request.at("label_ids").get<Tokens>();
    const auto sequences = static_cast<int32_t>(suffixes.size());
    for (int32_t label : labels) {
        if (label < 0 || label >= engine.vocabulary()) throw std::runtime_error("a label id is outside the vocabulary");
    }
    engine.forget();

    const auto start = Clock::now();
    engine.add(prefix, 0, 0);
    // A lone suffix stays in the prefix's pass, which makes the request a plain prefill.
    if (sequences > 1 && !prefix.empty()) {
        engine.run();
        for (int32_t sequence = 1; sequence < sequences; ++sequence) engine.share_prefix_with(sequence);
    }
    std::vector<int32_t> rows;
    for (int32_t sequence = 0; sequence < sequences; ++sequence) {
        if (suffixes[sequence].empty()) throw std::runtime_error("a suffix is empty");
        rows.push_back(engine.add(suffixes[sequence], sequence, static_cast<int32_t>(prefix.size())));
        engine.read(rows.back());
    }
    engine.run();
    std::vector<std::vector<float>> logits;
    for (int32_t row : rows) {
        const float *all = engine.logits(row);
        logits.emplace_back();
        for (int32_t label : labels) logits.back().push_back(all[label]);
    }
    return {{"seconds", seconds_since(start)}, {"logits", logits}};
}

template <typename Engine>
int serve(int count, char **arguments) {
    try {
        if (count != 3) throw std::runtime_error("expected MODEL SETTINGS");
        const auto start = Clock::now();
        Engine engine(arguments[1], json::parse(arguments[2]));
        std::cout << json{{"ready", true}, {"load_seconds", seconds_since(start)}} << std::endl;
        for (std::string line; std::getline(std::cin, line);) {
            std::cout << answer(engine, json::parse(line)) << std::endl;
        }
        return 0;
    } catch (const std::exception &error) {
        std::cerr << arguments[0] << ": " << error.what() << '\n';
        return 2;
    }
}
