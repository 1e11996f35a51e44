// Runs tasks side by side. Threads live for one call, so there is no pool for `fork` to break.
#pragma once
#include <cstddef>
#include <exception>
#include <thread>
#include <vector>

#include "float_mode.hpp"

namespace {

typedef void (*Task)(void*);

void run_task(Task task, void* argument, unsigned mode) {
    set_float_mode(mode);
    task(argument);
}

// Calls task on each of `count` arguments that lie `size` bytes apart.
void run_tasks(Task task, void* arguments, std::size_t size, std::ptrdiff_t count) {
    std::vector<std::thread> threads;
    for (std::ptrdiff_t i = 1; i < count; i++) {
        void* argument = (char*)arguments + i * size;
        try {
            threads.emplace_back(run_task, task, argument, float_mode());
        } catch (const std::exception&) {  // the process may start no more threads
            task(argument);
        }
    }
    task(arguments);
    for (std::thread& thread : threads) thread.join();
}

}  // namespace
