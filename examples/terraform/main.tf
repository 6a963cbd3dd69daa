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

output "notes" {
  description = "How to reach the page"
  value       = davit_chart.web.notes
}
