name: ubunye-nb gate
description: Run notebooks at the base of a pull request and at its head, and fail if a result changed and nobody accepted that.

inputs:
  notebooks:
    description: Notebooks, folders or patterns, separated by spaces or lines. Quote a name that has a space. By default, those of the policy, or else those that the change could affect.
    default: ""
  all-cells:
    description: true to gate the unmarked cells of a notebook that has marked ones too.
    default: "false"
  usecase-dir:
    description: The store's root, which model_answers is in.
    default: "."
  usecase:
    description: Gate only the tasks of this usecase.
    default: ""
  package:
    description: Gate only the tasks of this package.
    default: ""
  task:
    description: Gate only this task.
    default: ""
  backend:
    description: pandas, or spark to install Java and pyspark too.
    default: pandas
  engine:
    description: The pip requirement for ubunye-nb. By default, this Action's own checkout.
    default: ""
  extra-packages:
    description: More arguments for pip install, such as "-r requirements.txt" or "-e .".
    default: ""
  baseline-ref:
    description: The commit to compare with. By default, the policy's base key, or else the base of the pull request.
    default: ""
  gate-args:
    description: More flags for ubunye-nb gate, such as "--max-row-change 0.1".
    default: ""
  python-version:
    description: The Python that runs the notebooks.
    default: "3.12"
  llm-mode:
    description: replay or live.
    default: replay

outputs:
  passed:
    description: true if the gate passed, and false otherwise.
    value: ${{ steps.gate.outputs.passed }}

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}

    - if: inputs.backend == 'spark'
      uses: actions/setup-java@v5
      with:
        distribution: temurin
        java-version: "17"

    - name: Install
      shell: bash
      run: python "$GITHUB_ACTION_PATH/steps.py" install
      env:
        UBUNYE_LAB: skip
        INPUT_BACKEND: ${{ inputs.backend }}
        INPUT_ENGINE: ${{ inputs.engine }}
        INPUT_EXTRA_PACKAGES: ${{ inputs.extra-packages }}

    - name: Gate
      id: gate
      shell: bash
      run: python "$GITHUB_ACTION_PATH/steps.py" gate
      env:
        INPUT_NOTEBOOKS: ${{ inputs.notebooks }}
        INPUT_ALL_CELLS: ${{ inputs.all-cells }}
        INPUT_USECASE_DIR: ${{ inputs.usecase-dir }}
        INPUT_USECASE: ${{ inputs.usecase }}
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_BASELINE_REF: ${{ inputs.baseline-ref }}
        INPUT_GATE_ARGS: ${{ inputs.gate-args }}
        UBUNYE_LLM_MODE: ${{ inputs.llm-mode }}
