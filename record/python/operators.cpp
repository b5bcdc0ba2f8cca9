// `rtl trace --torch-operators`: puts a roctx range around each of PyTorch's operators, on every
// thread. Its name is `aten::mm, seq = 7, inputs = {...}`, where the inputs are as PyTorch's profiler
// writes them. PyTorch's C++ interface changes with each release, so sitecustomize.py compiles this.
#include <ATen/record_function.h>

#include <algorithm>
#include <sstream>

extern "C" int roctxRangePushA(const char *name);
extern "C" int roctxRangePop();

namespace {

// The profiler leaves out longer lists.
constexpr size_t LONGEST_LIST = 30;

template <typename List, typename Write>
void write_list(std::string &out, const List &list, const char *comma, Write write) {
    out += '[';
    for (size_t place = 0; place < list.size(); place++) {
        if (place > 0) out += comma;
        write(list[place]);
    }
    out += ']';
}

// Nested tensors, and those that torch.compile traces with, have no sizes to give.
const c10::TensorImpl *sized_tensor(const c10::IValue &value) {
    const c10::TensorImpl *tensor = value.isTensor() ? value.toTensor().unsafeGetTensorImpl() : nullptr;
    bool is_sized = tensor && value.toTensor().defined() && !tensor->is_nested() &&
                    !tensor->has_symbolic_sizes_strides();
    return is_sized ? tensor : nullptr;
}

bool is_number(const c10::IValue &value) {
    return value.isInt() || value.isDouble() || value.isBool();
}

bool is_numbers(const c10::IValue &value) {
    if (!value.isList()) return false;
    auto list = value.toListRef();
    return list.size() <= LONGEST_LIST &&
           std::all_of(list.begin(), list.end(), is_number);
}

void write_dims(std::string &out, const c10::IValue &value) {
    if (const c10::TensorImpl *tensor = sized_tensor(value))
        write_list(out, tensor->sizes(), ",", [&](int64_t size) { out += std::to_string(size); });
    else if (value.isTensorList() && value.toListRef().size() <= LONGEST_LIST)
        write_list(out, value.toListRef(), ",", [&](auto &item) { write_dims(out, item); });
    else
        out += "[]";
}

void write_type(std::string &out, const c10::IValue &value) {
    if (const c10::TensorImpl *tensor = sized_tensor(value)) {
        auto name = tensor->dtype().name();
        out.append(name.data(), name.size());
    } else if (value.isTensorList()) {
        out += "TensorList";
    } else if (value.isScalar()) {
        out += "Scalar";
    } else if (is_numbers(value)) {
        out += "ScalarList";
    }
}

void write_value(std::string &out, const c10::IValue &value) {
    if (value.isInt())
        out += std::to_string(value.toInt());
    else if (is_numbers(value))
        write_list(out, value.toListRef(), ", ", [&](auto &item) { write_value(out, item); });
    else if (is_number(value))
        out += c10::str(value);
}

std::string describe(const at::RecordFunction &call) {
    std::string out = call.name();
    if (call.seqNr() >= 0) out += ", seq = " + std::to_string(call.seqNr());
    auto write_strings = [&](auto write) {
        write_list(out, call.inputs(), ",", [&](auto &input) {
            out += '"';
            write(out, input);
            out += '"';
        });
    };
    out += R"(, inputs = {"Input Dims":)";
    write_list(out, call.inputs(), ",", [&](auto &input) { write_dims(out, input); });
    out += R"(,"Input type":)";
    write_strings(write_type);
    out += R"(,"Concrete Inputs":)";
    write_strings(write_value);
    return out += '}';
}

// An asynchronous call may end on another thread, and ranges cannot.
std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction &call) {
    if (call.isAsync()) return nullptr;
    try {
        roctxRangePushA(describe(call).c_str());
    } catch (const std::exception &) {
        // A subclass of Tensor refused to give its sizes. `leave` will still be called.
        roctxRangePushA(call.name());
    }
    return nullptr;
}

void leave(const at::RecordFunction &call, at::ObserverContext *) {
    if (!call.isAsync()) roctxRangePop();
}

}  // namespace

extern "C" void rtl_observe_operators() {
    at::addGlobalCallback(
        at::RecordFunctionCallback(enter, leave)
            .needsInputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
}
