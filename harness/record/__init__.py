"""Write-once files, attempts, the ledger, and their verification."""
