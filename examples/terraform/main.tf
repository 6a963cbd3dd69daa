terraform {
  required_providers {
    davit = {
      source = "registry.terraform.io/davit/davit"
    }
  }
}

variable "namespace" {
  description = "The release's namespace, which is created if it is missing"
  type        = string
  default     = "demo"
}

variable "image" {
  description = "A BusyBox image that the cluster can pull"
  type        = string
  default     = "busybox:stable"
}

resource "davit_chart" "web" {
  name             = "web"
  chart            = "${path.module}/../chart"
  namespace        = var.namespace
  create_namespace = true

  values = {
    replicas = 2
    image    = var.image
  }
}

resource "davit_object" "budget" {
  manifest = {
    apiVersion = "policy/v1"
    kind       = "PodDisruptionBudget"
    metadata = {
      name        = "web"
      namespace   = var.namespace
      annotations = { "davit.dev/wait-for" = "condition=DisruptionAllowed" }
    }
    spec = {
      minAvailable = 1
      selector     = { matchLabels = { "app.kubernetes.io/instance" = "web" } }
    }
  }

  depends_on = [davit_chart.web]
}

output "notes" {
  description = "How to reach the page"
  value       = davit_chart.web.notes
}

output "disruptions_allowed" {
  description = "How many of the page's pods may be evicted at once"
  value       = jsondecode(davit_object.budget.status).disruptionsAllowed
}
