"""The tiny model of each family, as the settings that transformers 4 writes to `config.json`."""

from typing import Any

from expected import WINDOW
from tiny_tokenizers import CONTEXT

SHAPE: dict[str, Any] = {
    "hidden_size": 40,
    "intermediate_size": 72,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": CONTEXT,
}
GATED_SILU: dict[str, Any] = SHAPE | {"hidden_act": "silu", "tie_word_embeddings": True, "torch_dtype": "bfloat16"}
QWEN: dict[str, Any] = GATED_SILU | {
    "rms_norm_eps": 1e-6,
    "rope_theta": 1_000_000.0,
    "use_sliding_window": False,
    "max_window_layers": 2,
}
GEMMA_TEXT: dict[str, Any] = SHAPE | {
    "model_type": "gemma3_text",
    "head_dim": 12,
    "query_pre_attn_scalar": 20,
    "sliding_window": WINDOW,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}

SETTINGS: dict[str, dict[str, Any]] = {
    "llama": {
        **GATED_SILU,
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "attention_bias": False,
        "mlp_bias": False,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100_000,
        "rope_scaling": None,
    },
    "llama3": {
        **GATED_SILU,
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "head_dim": 12,
        "tie_word_embeddings": False,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500_000.0,
        # Of the six frequencies, one is kept, one is blended and four are divided.
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        },
    },
    "smollm3": {
        **GATED_SILU,
        "architectures": ["SmolLM3ForCausalLM"],
        "model_type": "smollm3",
        # A GGUF file implies that the fourth layer has no rope.
        "num_hidden_layers": 5,
        "hidden_size": 32,
        "intermediate_size": 48,
        "rms_norm_eps": 1e-6,
        "rope_theta": 5_000_000.0,
        "pad_token_id": None,
    },
    "qwen2": {
        **QWEN,
        "architectures": ["Qwen2ForCausalLM"],
        "model_type": "qwen2",
        "rope_scaling": None,
        # Real Qwen2.5 configs name a window that they then switch off.
        "sliding_window": WINDOW,
    },
    "qwen3": {
        **QWEN,
        "architectures": ["Qwen3ForCausalLM"],
        "model_type": "qwen3",
        "head_dim": 12,
        "attention_bias": False,
        "sliding_window": None,
        "rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": CONTEXT // 4},
    },
    "qwen3_5": {
        **GATED_SILU,
        "architectures": ["Qwen3_5ForCausalLM"],
        "model_type": "qwen3_5_text",
        "num_hidden_layers": 5,
        "layer_types": ["linear_attention", "full_attention", "linear_attention", "linear_attention", "full_attention"],
        "hidden_size": 28,
        "intermediate_size": 36,
        "head_dim": 16,
        "rms_norm_eps": 1e-6,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 100.0,
            "partial_rotary_factor": 0.5,
            "mrope_section": [2, 1, 1],
            "mrope_interleaved": True,
        },
        # With as many key heads as value heads, the order that GGUF gives the value heads would not show.
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 12,
        "linear_conv_kernel_dim": 4,
    },
    "gemma3": {
        **GEMMA_TEXT,
        "architectures": ["Gemma3ForCausalLM"],
        # A GGUF file implies the real pattern of five local layers and a global one, so this model is deep and narrow.
        "num_hidden_layers": 7,
        "hidden_size": 28,
        "intermediate_size": 36,
        "sliding_window_pattern": 6,
        "hidden_activation": "gelu_pytorch_tanh",
        "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000.0,
        "rope_local_base_freq": 10_000.0,
        "attn_logit_softcapping": None,
        "final_logit_softcapping": None,
        "torch_dtype": "bfloat16",
    },
    "gemma4": {
        **SHAPE,
        "architectures": ["Gemma4ForCausalLM"],
        "model_type": "gemma4_text",
        "num_hidden_layers": 7,
        # The last three borrow from the two before them.
        "layer_types": ["sliding_attention", "full_attention"] * 2 + ["sliding_attention"] * 2 + ["full_attention"],
        "num_kv_shared_layers": 3,
        "use_double_wide_mlp": True,
        "hidden_size": 20,
        "intermediate_size": 24,
        "hidden_size_per_layer_input": 4,
        "head_dim": 8,
        "global_head_dim": 16,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "sliding_window": WINDOW,
        "final_logit_softcapping": 4.0,
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 10_000.0},
            "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 100.0},
        },
        "torch_dtype": "bfloat16",
    },
    "gemma3-multimodal": {
        "architectures": ["Gemma3ForConditionalGeneration"],
        "model_type": "gemma3",
        "mm_tokens_per_image": 1,
        "torch_dtype": "bfloat16",
        # Sparse, like the published checkpoints: activation, epsilon and both rope bases are left to their defaults.
        "text_config": GEMMA_TEXT | {"num_hidden_layers": 2, "sliding_window_pattern": 2},
        "vision_config": {
            "model_type": "siglip_vision_model",
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "image_size": 4,
            "patch_size": 2,
            "vision_use_head": False,
        },
    },
}


def text_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The part of a config that describes the language model."""
    text: dict[str, Any] = settings.get("text_config", settings)
    return text
