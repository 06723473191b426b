// Answers the benchmark's requests with llama.cpp.

#include <llama.h>

#include "worker.hpp"

class Llama {
  public:
    Llama(const char *path, const json &settings) {
        llama_log_set(log_errors, nullptr);
        llama_backend_init();
        llama_model_params model_settings = llama_model_default_params();
        model_settings.n_gpu_layers = 0;
        model = llama_model_load_from_file(path, model_settings);
        if (!model) throw std::runtime_error(std::string("cannot load ") + path);

        llama_context_params params = llama_context_default_params();
        params.n_threads = params.n_threads_batch = settings.at("threads");
        params.flash_attn_type =
            settings.at("attention") == "plain" ? LLAMA_FLASH_ATTN_TYPE_DISABLED : LLAMA_FLASH_ATTN_TYPE_ENABLED;
        params.n_ubatch = settings.at("ubatch");
        params.n_ctx = params.n_batch = settings.at("context");
        params.n_seq_max = settings.at("sequences");
        params.kv_unified = true;
        params.op_offload = false;
        context = llama_init_from_model(model, params);
        if (!context) throw std::runtime_error("cannot make a context");
        batch = llama_batch_ext_init(context);
    }

    int32_t vocabulary() const { return llama_vocab_n_tokens(llama_model_get_vocab(model)); }

    void forget() { llama_memory_clear(llama_get_memory(context), false); }

    void share_prefix_with(int32_t sequence) { llama_memory_seq_cp(llama_get_memory(context), 0, sequence, -1, -1); }

    // Returns the row of the last token.
    int32_t add(const Tokens &tokens, int32_t sequence, llama_pos position) {
        int32_t row = -1;
        for (llama_token token : tokens) {
            row = llama_batch_ext_add_token(batch, sequence, token);
            if (row < 0 || !llama_batch_ext_set_pos(batch, row, &position)) {
                throw std::runtime_error("the request has a bad token, or too many tokens or suffixes");
            }
            ++position;
        }
        return row;
    }

    void read(int32_t row) { llama_batch_ext_set_output_logits(batch, row, true); }

    void run() {
        if (int32_t status = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch)) {
            throw std::runtime_error("llama_process returned " + std::to_string(status));
        }
        llama_batch_ext_clear(batch);
    }

    const float *logits(int32_t row) { return llama_get_logits_ith(context, row); }

  private:
    static void log_errors(ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
    }

    // These last as long as the process.
    llama_model *model;
    llama_context *context;
    llama_batch_ext *batch;
};

int main(int count, char **arguments) { return serve<Llama>(count, arguments); }
