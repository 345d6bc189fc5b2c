"""What has happened in a study: its attempts, later additions and ledgers.

Every file is written once, and sealed or listed by its digest. A `Claim` writes one attempt, and a
`Record` reads them back, verifying each as it goes.
"""
