model_list:
  - model_name: returns
    litellm_params: {model: scripted/returns}
litellm_settings:
  telemetry: false
  num_retries: 0
  custom_provider_map: [{provider: scripted, custom_handler: model.scripted}]
router_settings: {num_retries: 0, disable_cooldowns: true}
