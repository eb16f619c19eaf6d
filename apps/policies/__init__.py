"""How strict each environment is: rule levels, exemptions and Rego sets."""
