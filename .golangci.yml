version: "2"

run:
  build-tags: [outside]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - godox
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Errors are sentences for users, and often start with a name such as "VM 120".
      checks: [all, -ST1000, -ST1003, -ST1005, -QF1001, -QF1008]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
    # Imports point down the list of packages in docs/architecture.md. Tests may reach further, to the simulator.
    depguard:
      rules:
        no-terraform:
          files:
            - "**/internal/{pve,pvesim,option,guest,vm,container,cloudinit,file,doctor,object}/**"
            - "!**/internal/provider/**"
          deny:
            - { pkg: github.com/hashicorp/terraform, desc: this package knows no Terraform }
            - { pkg: github.com/hashicorp/hcl, desc: this package knows no Terraform }
            - { pkg: github.com/zclconf/go-cty, desc: this package knows no Terraform }
            - { pkg: terraform.local/pve/proxmox/internal/provider, desc: imports point down only }
        below-the-tools:
          files: ["**/internal/**", "!**/internal/{migrate,adopt,lint}/**", "!$test"]
          deny:
            - { pkg: terraform.local/pve/proxmox/internal/migrate, desc: imports point down only }
            - { pkg: terraform.local/pve/proxmox/internal/adopt, desc: imports point down only }
            - { pkg: terraform.local/pve/proxmox/internal/lint, desc: imports point down only }
        below-the-guests:
          files: ["**/internal/{guest,cloudinit,file,object}/**", "!**/internal/provider/**", "!$test"]
          deny:
            - { pkg: terraform.local/pve/proxmox/internal/vm, desc: imports point down only }
            - { pkg: terraform.local/pve/proxmox/internal/container, desc: imports point down only }
        client-and-options:
          files: ["**/internal/{pve,option}/**", "!**/internal/provider/**", "!$test"]
          list-mode: lax
          allow:
            - terraform.local/pve/proxmox/internal/pve
          deny:
            - { pkg: terraform.local/pve/proxmox, desc: imports point down only }
        simulator-stands-alone:
          files: ["**/internal/pvesim/**"]
          list-mode: lax
          allow:
            - terraform.local/pve/proxmox/internal/pvesim
          deny:
            - { pkg: terraform.local/pve/proxmox, desc: the simulator must not share the provider's mistakes }
        simulator-is-for-tests:
          files: ["**/internal/**", "!**/internal/pvesim/**", "!$test"]
          deny:
            - { pkg: terraform.local/pve/proxmox/internal/pvesim, desc: only tests and pvetf use the simulator }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
